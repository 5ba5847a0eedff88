package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/sweepd/sweepd/internal/config/units"
)

const (
	kubeletKind = "KubeletConfiguration"
	// unlimitedSize stands for a negative containerLogMaxSize, which turns the kubelet's rotation off.
	unlimitedSize = 1024 * units.Gi
)

// kubeletKeys are taken from a KubeletConfiguration.
var kubeletKeys = []string{
	"containerLogMaxSize", "containerLogMaxFiles", "containerLogMaxWorkers", "containerLogMonitorInterval",
	"podLogsDir", "containerRuntimeEndpoint",
}

// ParseConfigz returns the limits in a kubelet's answer to /configz. MaxSize is zero if it is too small to follow.
func ParseConfigz(content []byte) (LogLimits, error) {
	settings, _, err := mergeKubelet([]file{{path: "/configz", content: string(content)}})
	if err != nil {
		return LogLimits{}, err
	}
	var limits struct {
		MaxSize  units.Size `yaml:"containerLogMaxSize"`
		MaxFiles int        `yaml:"containerLogMaxFiles"`
	}
	if err := settings.Decode(&limits); err != nil {
		return LogLimits{}, fmt.Errorf("/configz: %w", err)
	}
	if limits.MaxFiles < minFiles {
		return LogLimits{}, errors.New("/configz: containerLogMaxFiles is missing or below 2")
	}
	return LogLimits(limits), nil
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
		for key, value := range sharedValues(root, map[*yaml.Node]bool{}) {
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

// sharedValues picks kubeletKeys from a map, and from those that it merges with <<. visited ends a cycle of anchors.
func sharedValues(node *yaml.Node, visited map[*yaml.Node]bool) map[string]*yaml.Node {
	values := map[string]*yaml.Node{}
	if node = dealias(node); visited[node] {
		return values
	}
	visited[node] = true
	include := func(other *yaml.Node) {
		for key, value := range sharedValues(other, visited) {
			values[key] = value
		}
	}
	switch node.Kind {
	case yaml.SequenceNode:
		for _, item := range slices.Backward(node.Content) {
			include(item)
		}
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Tag == "!!merge" {
				include(pair[1])
			} else if slices.Contains(kubeletKeys, pair[0].Value) {
				values[pair[0].Value] = dealias(pair[1])
			}
		}
	}
	return values
}

// longExponent would keep the quantity parser busy for a time in proportion to its value.
var longExponent = regexp.MustCompile(`[eE][+-]?\d{3}`)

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
		if longExponent.MatchString(value.Value) {
			break
		}
		switch size, err := resource.ParseQuantity(value.Value); {
		case err != nil:
		case size.Sign() < 0, size.CmpInt64(int64(unlimitedSize)) > 0:
			return replaced("!!str", unlimitedSize.String())
		case size.CmpInt64(int64(minSize)) < 0:
			// Such a kubelet keeps whatever was written between its checks, far more than files of that size would hold.
			return replaced("!!null", "null")
		default:
			return replaced("!!str", units.Size(size.Value()).String())
		}
	}
	return value
}
