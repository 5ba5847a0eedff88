package filter

import (
	"unicode"
	"unicode/utf8"

	"github.com/sweepd/sweepd/logstore/index"
	"github.com/sweepd/sweepd/logstore/record"
)

// unspaced are the scripts in which no space need come before or after a word.
var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
	{R16: []unicode.Range16{{Lo: 0x3099, Hi: 0x309a, Stride: 1}, {Lo: 0x30fc, Hi: 0x30fc, Stride: 1}, {Lo: 0xfe00, Hi: 0xfe0f, Stride: 1},
		{Lo: 0xff70, Hi: 0xff9f, Stride: 1}}}, // The marks that kana share, and those that choose an emoji's form.
}

// isWordCharacter reports whether two such characters side by side are of one word.
func isWordCharacter(char rune) bool {
	if char < utf8.RuneSelf {
		return char == '_' || unicode.IsLetter(char) || unicode.IsDigit(char)
	}
	return unicode.In(char, unicode.Letter, unicode.Digit, unicode.Mark) && !unicode.In(char, unspaced...)
}

// phrase matches a text in any letter case, where it neither starts nor ends inside a word.
type phrase struct {
	folded               []byte
	startsWord, endsWord bool
}

func newPhrase(text string) phrase {
	folded := record.AppendFolded(nil, []byte(text))
	first, _ := utf8.DecodeRune(folded)
	last, _ := utf8.DecodeLastRune(folded)
	return phrase{folded: folded, startsWord: isWordCharacter(first), endsWord: isWordCharacter(last)}
}

func (p phrase) matches(m *Matcher) bool {
	return p.find(m, m.line.foldedText(), 0) >= 0 || p.find(m, m.line.unescapedText(), 0) >= 0
}

// find returns the first place in a folded text, from that one on, or -1.
func (p phrase) find(m *Matcher, text []byte, from int) int {
	for from+len(p.folded) <= len(text) {
		next := indexOf(text[from:], p.folded)
		if next < 0 {
			m.spend((len(text) - from) / bytesPerStep)
			break
		}
		at := from + next
		before, _ := utf8.DecodeLastRune(text[:at])
		after, _ := utf8.DecodeRune(text[at+len(p.folded):])
		isInsideWord := p.startsWord && isWordCharacter(before) || p.endsWord && isWordCharacter(after)
		if !m.spend(1 + (next+len(p.folded))/bytesPerStep) {
			break
		}
		if !isInsideWord {
			return at
		}
		from = at + 1
	}
	return -1
}

func (p phrase) need() index.Need  { return index.Need{Keys: index.AppendKeys(nil, p.folded)} }
func (p phrase) phrases() []phrase { return []phrase{p} }
