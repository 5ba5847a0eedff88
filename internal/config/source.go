package config

import (
	"cmp"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileSize = 1 << 20

// Override is a flag's value, which wins over the file's.
type Override struct {
	Flag string
	// Field is the setting's path, such as finishedJobs.ttlAfterFailed.
	Field string
	Value string
}

// Source says where settings come from: flags over a file over the defaults.
type Source[S Settings] struct {
	Defaults func() S
	// Path may be empty.
	Path      string
	Overrides []Override
}

// Load reads the settings. Any error is an *Error.
func (s Source[S]) Load() (S, error) {
	content, err := s.read()
	if err != nil {
		return s.Defaults(), err
	}
	return s.Parse(content)
}

func (s Source[S]) wholeFileError(detail string) error {
	return &Error{Path: s.Path, Problems: []Problem{{Detail: detail}}}
}

func (s Source[S]) read() ([]byte, error) {
	if s.Path == "" {
		return nil, nil
	}
	file, err := os.Open(s.Path)
	if err != nil {
		return nil, s.wholeFileError(errors.Unwrap(err).Error())
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, s.wholeFileError(errors.Unwrap(err).Error())
	}
	if len(content) > maxFileSize {
		return nil, s.wholeFileError("the file is larger than 1 MiB, so it is hardly a configuration")
	}
	return content, nil
}

// Parse reads content in place of the file. Any error is an *Error.
func (s Source[S]) Parse(content []byte) (S, error) {
	settings := s.Defaults()
	root, err := onlyDocument(content)
	if err != nil {
		return settings, s.wholeFileError(err.Error())
	}
	if problem := adaptHeader(root, settings.kind()); problem != nil {
		return settings, &Error{Path: s.Path, Problems: []Problem{*problem}}
	}

	d := decoder{lines: map[string]int{}}
	target := reflect.ValueOf(&settings).Elem()
	d.decodeStruct(root, target, nil)
	flags := map[string]string{}
	for _, override := range s.Overrides {
		flags[override.Field] = "--" + override.Flag
		d.decodeStruct(override.tree(), target, nil)
	}
	for _, problem := range settings.validate() {
		if !slices.ContainsFunc(d.problems, func(p Problem) bool { return p.Field == problem.Field }) {
			problem.Line = d.lines[problem.Field]
			d.problems = append(d.problems, problem)
		}
	}
	if len(d.problems) == 0 {
		return settings, nil
	}
	for i, problem := range d.problems {
		if problem.Line == 0 {
			d.problems[i].Field = cmp.Or(flags[problem.Field], problem.Field)
		}
	}
	slices.SortStableFunc(d.problems, func(a, b Problem) int { return a.Line - b.Line })
	return s.Defaults(), &Error{Path: s.Path, Problems: slices.Compact(d.problems)}
}

// tree returns the override as the file would have it.
func (o Override) tree() *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: o.Value}
	for _, key := range slices.Backward(strings.Split(o.Field, ".")) {
		node = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: key}, node}}
	}
	return node
}
