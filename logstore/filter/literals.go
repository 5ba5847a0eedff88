package filter

import (
	"bytes"
	"encoding/binary"
	"math/bits"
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

// indexOf is bytes.Index. That stops at each byte that is like the first, which for a word is every few bytes of a log.
// This looks for the first and the last together, at eight places at a time.
func indexOf(text, wanted []byte) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	last, from := len(wanted)-1, 0
	for ; last > 0 && from+last+8 <= len(text); from += 8 {
		firsts, lasts := binary.LittleEndian.Uint64(text[from:]), binary.LittleEndian.Uint64(text[from+last:])
		differences := (firsts ^ ones*uint64(wanted[0])) | (lasts ^ ones*uint64(wanted[last]))
		for alike := (differences - ones) &^ differences & highBits; alike != 0; alike &= alike - 1 {
			if at := from + bits.TrailingZeros64(alike)/8; bytes.HasPrefix(text[at:], wanted) {
				return at
			}
		}
	}
	if at := bytes.Index(text[from:], wanted); at >= 0 {
		return from + at
	}
	return -1
}
