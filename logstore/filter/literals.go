package filter

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type literal struct {
	text []byte
	// folded is set if text is in lower case, and stands for any case.
	folded bool
}

// requiredLiterals returns texts of which each match holds at least one, or nil if it finds none.
func requiredLiterals(tree *syntax.Regexp) []literal {
	switch tree.Op {
	case syntax.OpLiteral:
		return literalOf(tree)
	case syntax.OpCapture, syntax.OpPlus:
		return requiredLiterals(tree.Sub[0])
	case syntax.OpConcat:
		var best []literal
		for _, sub := range tree.Sub {
			if found := requiredLiterals(sub); shortest(found) > shortest(best) {
				best = found
			}
		}
		return best
	case syntax.OpAlternate:
		var all []literal
		for _, sub := range tree.Sub {
			found := requiredLiterals(sub)
			if found == nil {
				return nil
			}
			all = append(all, found...)
		}
		return all
	}
	return nil
}

func literalOf(tree *syntax.Regexp) []literal {
	text, folded := string(tree.Rune), tree.Flags&syntax.FoldCase != 0
	switch {
	case strings.ContainsRune(text, utf8.RuneError):
		return nil // It matches any invalid byte.
	case !folded:
		return []literal{{text: []byte(text)}}
	case slices.Max(tree.Rune) > unicode.MaxASCII:
		return nil
	}
	return []literal{{text: []byte(strings.ToLower(text)), folded: true}}
}

func shortest(literals []literal) int {
	length := 0
	for i, l := range literals {
		if i == 0 || len(l.text) < length {
			length = len(l.text)
		}
	}
	return length
}
