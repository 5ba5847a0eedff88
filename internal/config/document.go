package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// onlyDocument returns the file's one map, which is empty if the file is.
func onlyDocument(content []byte) (*yaml.Node, error) {
	content = unescapeSlashes(content)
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
			if err := checkExpansion(root); err != nil {
				return nil, err
			}
			if err := checkTags(content); err != nil {
				return nil, err
			}
			found = root
		}
	}
}

// unescapeSlashes is for JSON, which may escape a slash. The YAML parser does not know that.
func unescapeSlashes(content []byte) []byte {
	if !json.Valid(bytes.TrimPrefix(content, []byte("\ufeff"))) {
		return content
	}
	return []byte(strings.NewReplacer(`\\`, `\\`, `\/`, `/`).Replace(string(content)))
}

var (
	slashComment = regexp.MustCompile(`(?m)(^|\s)/[/*]`)
	unquotedBang = regexp.MustCompile(`(?m)^[^#"']*:[ \t]+!`)
)

// syntaxHint names the causes of syntax errors that the parser's message hides.
func syntaxHint(content []byte) string {
	switch {
	case bytes.Contains(content, []byte("\n\t")):
		return " (YAML is indented with spaces, and this file has tabs)"
	case bytes.ContainsRune(content, '\u00a0'):
		return " (the file has no-break spaces: replace them with plain ones)"
	case bytes.Contains(content, []byte("```")):
		return " (the file has a Markdown code fence: remove the lines with ```)"
	case unquotedBang.Match(content):
		return " (a value that starts with ! must be in quotes)"
	case slashComment.Match(content):
		return " (comments start with #, and this file has one with // or /*)"
	}
	return ""
}

func dealias(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// valueOf returns the value of a map's key, or an empty node.
func valueOf(node *yaml.Node, key string) *yaml.Node {
	if node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == key && pair[1].Tag != "!!null" {
				return dealias(pair[1])
			}
		}
	}
	return &yaml.Node{}
}

// withinValues returns a program's settings if root is the chart's values, and else root. A file with a setting at its top is not.
func withinValues[S Settings](root *yaml.Node, defaults S) *yaml.Node {
	for _, key := range keysOf(fieldsOf(reflect.TypeFor[S]())) {
		if !valueOf(root, key).IsZero() {
			return root
		}
	}
	section := valueOf(root, map[string]string{agentKind: "agent", controllerKind: "controller"}[defaults.kind()])
	if settings := valueOf(section, "config"); settings.Kind == yaml.MappingNode {
		return settings
	}
	return root
}

// checkKind refuses another program's file, where every other key would be unknown and bury the cause.
func checkKind(root *yaml.Node, want string) *Problem {
	kind := valueOf(root, "kind")
	if kind.Value != want && slices.Contains([]string{agentKind, controllerKind, kubeletKind, "ConfigMap"}, kind.Value) {
		return &Problem{Field: "kind", Line: kind.Line, Detail: fmt.Sprintf("this program reads %s, not %s", want, kind.Value)}
	}
	return nil
}

// isBlank reports whether a node is null, or text of nothing but spaces.
func isBlank(node *yaml.Node) bool {
	node = dealias(node)
	return node.Kind == yaml.ScalarNode && (node.Tag == "!!null" || strings.TrimSpace(node.Value) == "")
}

// isEmpty reports whether a node is null, blank, an empty list, or a selector that asks for nothing.
func isEmpty(node *yaml.Node) bool {
	if node = dealias(node); node.Kind != yaml.MappingNode {
		return len(node.Content) == 0 && (node.Tag == "!!null" || strings.TrimSpace(node.Value) == "")
	}
	for pair := range slices.Chunk(node.Content, 2) {
		// A label's value may well be empty, so the map of labels is not looked into.
		if value := dealias(pair[1]); len(value.Content) > 0 || !isEmpty(value) {
			return false
		}
	}
	return true
}
