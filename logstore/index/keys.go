// Package index has the word filters, with which a search passes over lines that it need not fetch.
//
// A filter is a Bloom filter of the keys of some lines. If a line holds a text as whole words, in any letter case,
// then it has all the keys of that text. So a filter that lacks one of them rules its lines out.
package index

import (
	"math/bits"
	"unicode/utf8"

	"github.com/sweepd/sweepd/logstore/record"
)

// Key is the hash of a run of ASCII letters, digits and underscores, or of two neighbouring characters beyond ASCII.
// Pairs need no knowledge of where a script's words end, which Chinese does not show and Unicode's releases change.
// Keys are a stored format. None is zero.
type Key uint32

// shortestCode is the length from which a word with a digit gets a key. Shorter ones, such as the middle of
// a UUID or the parts of a time, would double a filter's size, and are in nearly all filters.
const shortestCode = 5

// wordBytes has the folded form of each byte of an ASCII word, and zero for the others.
var wordBytes = func() (table [256]byte) {
	for _, c := range []byte("0123456789_abcdefghijklmnopqrstuvwxyz") {
		table[c] = c
		if c >= 'a' {
			table[c-'a'+'A'] = c
		}
	}
	return table
}()

// AppendKeys appends the keys of a text.
func AppendKeys(keys []Key, text []byte) []Key {
	for at := 0; at < len(text); {
		if wordBytes[text[at]] == 0 {
			if text[at] < utf8.RuneSelf {
				at++
			} else {
				keys, at = appendPairs(keys, text, at)
			}
			continue
		}
		start, sum := at, uint64(0)
		// Of the word bytes, only digits lack this bit.
		noDigit := byte(0x40)
		for ; at < len(text); at++ {
			c := wordBytes[text[at]]
			if c == 0 {
				break
			}
			sum = bits.RotateLeft64(sum, 7) + uint64(c)
			noDigit &= c
		}
		if noDigit != 0 || at-start >= shortestCode {
			keys = append(keys, keyOf(sum))
		}
	}
	return keys
}

// appendPairs takes the characters beyond ASCII from that place on, and returns where they end.
func appendPairs(keys []Key, text []byte, at int) (_ []Key, end int) {
	var previous rune
	for at < len(text) && text[at] >= utf8.RuneSelf {
		char, size := utf8.DecodeRune(text[at:])
		char = record.Fold(char)
		if previous != 0 {
			keys = append(keys, keyOf(uint64(previous)<<32|uint64(char)))
		}
		previous, at = char, at+size
	}
	return keys, at
}

func keyOf(sum uint64) Key {
	high, low := bits.Mul64(sum^0xa0761d6478bd642f, 0x9e3779b97f4a7c15)
	return max(Key((high^low)*0xe7037ed1a0b428db>>32), 1)
}
