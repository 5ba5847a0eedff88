package config

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// checkTags refuses a file that has a YAML tag. No setting takes one, and an unquoted
// `! expression` or `!label, other` would lose its negation to it.
func checkTags(content []byte) error {
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return err
	}
	// The parser leaves no trace of a ! that stands alone. With a letter after it, that is a tag like any other.
	named := strings.NewReplacer("!!", "!x", "!<", "!<x", "!", "!x").Replace(string(content))
	documents := yaml.NewDecoder(strings.NewReader(named))
	for {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errors.New("a value that starts with ! must be in quotes")
		}
		if tagged := firstTagged(&document); tagged != nil {
			return fmt.Errorf("line %d: YAML takes an unquoted ! for a tag, and drops it: put the whole value in single quotes", tagged.Line)
		}
	}
}

func firstTagged(node *yaml.Node) *yaml.Node {
	if node.Style&yaml.TaggedStyle != 0 {
		return node
	}
	for _, child := range node.Content {
		if tagged := firstTagged(child); tagged != nil {
			return tagged
		}
	}
	return nil
}
