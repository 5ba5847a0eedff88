package config

import (
	"bytes"
	"cmp"
	"strconv"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/sweepd/sweepd/internal/config/units"
)

const (
	kubeletKind = "KubeletConfiguration"
	// UnlimitedSize stands for a negative containerLogMaxSize, which turns the kubelet's rotation off.
	UnlimitedSize = 1024 * units.Gi
)

// kubeletKeys are taken from a KubeletConfiguration.
var kubeletKeys = []string{
	"containerLogMaxSize", "containerLogMaxFiles", "containerLogMaxWorkers", "containerLogMonitorInterval",
	"podLogsDir", "containerRuntimeEndpoint",
}

// kubeletDocument returns the settings of a kubelet's file or of its /configz, or nil if content is neither.
// Like the kubelet, it reads no further than the first document.
func kubeletDocument(content string) *yaml.Node {
	documents := yaml.NewDecoder(bytes.NewReader(unescapeSlashes([]byte(content))))
	for {
		var document yaml.Node
		if documents.Decode(&document) != nil {
			return nil
		}
		root := document.Content[0]
		switch wrapped := valueOf(root, "kubeletconfig"); {
		case root.Tag == "!!null":
		case wrapped.Kind == yaml.MappingNode:
			return wrapped
		case valueOf(root, "kind").Value == kubeletKind:
			return root
		default:
			return nil
		}
	}
}

// mergeKubelet returns the keys that the agent shares with the kubelet, and the file that gave each.
// A later value replaces an earlier one, within a file too, and null brings the default back.
func mergeKubelet(files []file) (merged *yaml.Node, origins map[string]string, err error) {
	values, origins := map[string]*yaml.Node{}, map[string]string{}
	for _, f := range files {
		root := kubeletDocument(f.content)
		if root == nil {
			return nil, nil, notKubeletError(f)
		}
		shared, err := sharedValues(root)
		if err != nil {
			return nil, nil, fileError(f.path, err.Error())
		}
		for key, value := range shared {
			values[key], origins[key] = value, f.path
		}
	}
	merged = &yaml.Node{Kind: yaml.MappingNode}
	for _, key := range kubeletKeys {
		if value := values[key]; value != nil {
			name := &yaml.Node{Kind: yaml.ScalarNode, Value: key, Line: value.Line}
			merged.Content = append(merged.Content, name, withinRange(key, value))
		}
	}
	return merged, origins, nil
}

func notKubeletError(f file) error {
	if _, err := onlyDocument([]byte(f.content)); err != nil {
		return fileError(f.path, err.Error())
	}
	return fileError(f.path, "must be of kind "+kubeletKind+", since it is read as a part of the kubelet's settings")
}

// ReadKubeletFiles returns the settings in a kubelet's file and its drop-ins, as JSON, in the order in which they apply.
func ReadKubeletFiles(path, dropInDir string) (documents [][]byte, err error) {
	files, err := Source[Agent]{Defaults: DefaultAgent, Path: path, DropInDir: dropInDir}.read()
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		if err := checkPunctuation(f.content); err != nil {
			return nil, fileError(f.path, err.Error())
		}
		root := kubeletDocument(f.content)
		if root == nil {
			return nil, notKubeletError(f)
		}
		document, err := kubeletJSON(root)
		if err != nil {
			return nil, fileError(f.path, err.Error())
		}
		documents = append(documents, document)
	}
	return documents, nil
}

// kubeletJSON lets the kubelet's own library decide what repeated keys and << mean.
func kubeletJSON(root *yaml.Node) ([]byte, error) {
	content, err := yaml.Marshal(root)
	if err != nil {
		return nil, err
	}
	return kubeyaml.YAMLToJSON(content)
}

// sharedValues picks kubeletKeys from a document.
func sharedValues(root *yaml.Node) (map[string]*yaml.Node, error) {
	content, err := kubeletJSON(root)
	if err != nil {
		return nil, err
	}
	var all map[string]yaml.Node
	if err := yaml.Unmarshal(content, &all); err != nil {
		return nil, err
	}
	values := map[string]*yaml.Node{}
	for _, key := range kubeletKeys {
		if value, given := all[key]; given {
			value.Line = cmp.Or(valueOf(root, key).Line, root.Line)
			values[key] = &value
		}
	}
	return values, nil
}

// KubeletMaxSize reads a kubelet's containerLogMaxSize. It returns zero for one that is too small to follow.
func KubeletMaxSize(text string) (units.Size, error) {
	size, err := units.ParseQuantity(text)
	switch {
	case err != nil:
		return 0, err
	case size.Sign() < 0, size.CmpInt64(int64(UnlimitedSize)) > 0:
		return UnlimitedSize, nil
	case size.CmpInt64(int64(minSize)) < 0:
		// Such a kubelet keeps whatever was written between its checks, far more than files of that size would hold.
		return 0, nil
	}
	return units.Size(size.Value()), nil
}

// withinRange translates a value that the kubelet takes and sweepd's own file may not have.
func withinRange(key string, value *yaml.Node) *yaml.Node {
	replaced := func(tag, text string) *yaml.Node {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: text, Line: value.Line}
	}
	switch key {
	case "containerLogMaxWorkers":
		if workers, err := strconv.ParseInt(value.Value, 10, 32); err == nil && workers > maxWorkers {
			return replaced("!!int", strconv.Itoa(maxWorkers))
		}
	case "containerLogMaxSize":
		switch size, err := KubeletMaxSize(value.Value); {
		case err != nil:
		case size == 0:
			return replaced("!!null", "null")
		default:
			return replaced("!!str", size.String())
		}
	}
	return value
}
