package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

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
	// Path may be empty. For the agent it may be a kubelet's file or drop-in folder.
	Path string
	// DropInDir is the kubelet's --config-dir. If it is empty, a kubelet's file has Path.d, if that exists.
	DropInDir string
	Overrides []Override
	// Check, if set, finds the problems that need more than this package may import.
	Check func(S) []Problem
	// NodeLabels is called only if there are nodeOverrides, to apply this node's. If it is nil, they are left as they are.
	NodeLabels func() (map[string]string, error)
}

// Load reads the settings. Any error is an *Error.
func (s Source[S]) Load() (S, error) {
	files, err := s.read()
	if err != nil {
		return s.Defaults(), err
	}
	settings, err := s.parse(files)
	if err != nil {
		return settings, err
	}
	return s.forThisNode(settings)
}

// Parse reads content in place of the file. Any error is an *Error.
func (s Source[S]) Parse(content []byte) (S, error) {
	return s.parse([]file{{path: s.Path, content: string(content)}})
}

// document returns the files' settings as one map. If they are a kubelet's, origins has the file of each key.
func (s Source[S]) document(files []file) (root *yaml.Node, origins map[string]string, err error) {
	if len(files) == 0 {
		return &yaml.Node{Kind: yaml.MappingNode}, nil, nil
	}
	for _, f := range files {
		if err := checkPunctuation(f.content); err != nil {
			return nil, nil, fileError(f.path, err.Error())
		}
	}
	first := files[0]
	hasDropIns := len(files) > 1 || first.path != s.Path
	if s.ReadsKubelet() && (hasDropIns || kubeletDocument(first.content) != nil) {
		return mergeKubelet(files)
	}
	if root, err = onlyDocument([]byte(first.content)); err != nil {
		return nil, nil, fileError(s.Path, err.Error())
	}
	root = withinValues(root, s.Defaults())
	if problem := checkKind(root, s.Defaults().kind()); problem != nil {
		return nil, nil, &Error{Path: s.Path, Problems: []Problem{*problem}}
	}
	return root, nil, nil
}

func (s Source[S]) parse(files []file) (S, error) {
	settings := s.Defaults()
	root, origins, err := s.document(files)
	if err != nil {
		return settings, err
	}

	d := newDecoder()
	target := reflect.ValueOf(&settings).Elem()
	d.decodeStruct(root, target, nil)
	flags := map[string]string{}
	for _, override := range s.Overrides {
		flags[override.Field] = "--" + override.Flag
		d.decodeStruct(override.tree(), target, nil)
	}
	if agent, isAgent := target.Addr().Interface().(*Agent); isAgent {
		agent.inheritOverrides(root, s.Overrides)
	}
	reported := map[string]bool{}
	for _, problem := range d.problems {
		reported[problem.Field] = true
	}
	found := settings.validate()
	if s.Check != nil {
		found = append(found, s.Check(settings)...)
	}
	for _, problem := range found {
		if !reported[problem.Field] {
			reported[problem.Field] = true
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
		} else if origin := origins[problem.Field]; origin != s.Path {
			d.problems[i].File = origin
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
