// Package config owns the settings of both programs: their names, defaults and
// rules, how a file and flags become settings, and noticing that a file changed.
package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	apiVersion  = "config.sweepd.io/v1alpha1"
	maxFileSize = 1 << 20
)

// Settings is the whole configuration of one program.
type Settings interface {
	Agent | Controller
	// Process returns the settings that both programs have.
	Process() Daemon
	kind() string
	validate() problems
}

// Header tells which program a file is for. A file may leave it out.
type Header struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
}

func (h Header) kind() string { return h.Kind }

// Problem is one thing wrong with a configuration.
type Problem struct {
	// Field is the setting or the flag; empty if the whole file is at fault.
	Field string
	// Line is zero if unknown.
	Line   int
	Detail string
}

type problems []Problem

func (p *problems) require(ok bool, field, detail string) {
	if !ok {
		*p = append(*p, Problem{Field: field, Detail: detail})
	}
}

// Error holds everything that is wrong with a configuration.
type Error struct {
	Path     string
	Problems []Problem
}

func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		place := e.Path
		if p.Line > 0 {
			place = fmt.Sprintf("%s:%d", place, p.Line)
		} else if strings.HasPrefix(p.Field, "--") {
			place = ""
		}
		lines[i] = strings.Join(slices.DeleteFunc([]string{place, p.Field, p.Detail}, func(s string) bool { return s == "" }), ": ")
	}
	return strings.Join(lines, "\n")
}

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

// onlyDocument returns the file's one map, which is empty if the file is.
func onlyDocument(content []byte) (*yaml.Node, error) {
	if json.Valid(bytes.TrimPrefix(content, []byte("\ufeff"))) {
		// JSON may escape a slash, and the YAML parser does not know that.
		content = []byte(strings.NewReplacer(`\\`, `\\`, `\/`, `/`).Replace(string(content)))
	}
	var found *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return cmp.Or(found, &yaml.Node{Kind: yaml.MappingNode}), nil
		} else if err != nil {
			return nil, fmt.Errorf("not valid YAML or JSON: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), syntaxHint(content))
		}
		switch root := document.Content[0]; {
		case root.Tag == "!!null":
		case found != nil:
			return nil, fmt.Errorf("a second document starts on line %d: the file must hold just one", root.Line)
		case root.Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: expected settings in the form `key: value`%s", root.Line, syntaxHint(content))
		default:
			found = root
		}
	}
}

var slashComment = regexp.MustCompile(`(?m)(^|\s)/[/*]`)

// syntaxHint names the causes of syntax errors that the parser's message hides.
func syntaxHint(content []byte) string {
	switch {
	case bytes.Contains(content, []byte("\n\t")):
		return " (YAML is indented with spaces, and this file has tabs)"
	case bytes.ContainsRune(content, '\u00a0'):
		return " (the file has no-break spaces: replace them with plain ones)"
	case bytes.Contains(content, []byte("```")):
		return " (the file has a Markdown code fence: remove the lines with ```)"
	case slashComment.Match(content):
		return " (comments start with #, and this file has one with // or /*)"
	}
	return ""
}

// adaptHeader checks that the file is for this program, and cuts a kubelet's
// file down to the keys that the agent shares with it.
func adaptHeader(root *yaml.Node, want string) *Problem {
	value := func(key string) *yaml.Node {
		for pair := range slices.Chunk(root.Content, 2) {
			if pair[0].Value == key && pair[1].Tag != "!!null" {
				return pair[1]
			}
		}
		return &yaml.Node{}
	}
	switch kind := value("kind"); {
	case kind.Value == "KubeletConfiguration" && want == agentKind:
		var shared []*yaml.Node
		for pair := range slices.Chunk(root.Content, 2) {
			if slices.Contains(kubeletKeys, pair[0].Value) {
				shared = append(shared, pair...)
			}
		}
		root.Content = shared
	case kind.Value != want && slices.Contains([]string{agentKind, controllerKind, "KubeletConfiguration", "ConfigMap"}, kind.Value):
		// Every other key would be unknown, and bury the cause.
		return &Problem{Field: "kind", Line: kind.Line, Detail: fmt.Sprintf("this program reads %s, not %s", want, kind.Value)}
	}
	return nil
}

func (h Header) check(p *problems, kind string) {
	p.require(h.APIVersion == apiVersion, "apiVersion", fmt.Sprintf("must be %s, not %q", apiVersion, h.APIVersion))
	p.require(h.Kind == kind, "kind", fmt.Sprintf("must be %s, not %q", kind, h.Kind))
}

// Format writes settings as a file that reads back the same.
func Format[S Settings](w io.Writer, settings S) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(settings), encoder.Close())
}

func indexed(list string, i int) string { return field.NewPath(list).Index(i).String() }
