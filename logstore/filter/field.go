package filter

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"github.com/sweepd/sweepd/logstore/index"
	"github.com/sweepd/sweepd/logstore/record"
)

type operator string

// operatorAt returns the operator that text starts with, or nothing.
func operatorAt(text string) operator {
	for _, op := range []string{">=", "<=", "!=", "==", "=", ">", "<"} {
		if strings.HasPrefix(text, op) {
			return operator(op)
		}
	}
	return ""
}

func (op operator) orders() bool { return op[0] == '<' || op[0] == '>' }

// holds takes the result of a comparison. != counts as =, since the parser puts a not around it.
func (op operator) holds(order int) bool {
	if order == 0 {
		return op[len(op)-1] == '='
	}
	return op[0] == '<' && order < 0 || op[0] == '>' && order > 0
}

// hasField reports whether the line has a field of that name whose value is accepted.
func (m *Matcher) hasField(name string, accepts func(value []byte) bool) (found bool) {
	m.line.fields.Each(m.line.shown, func(other, value []byte) bool {
		found = record.IsNamed(other, name) && accepts(value)
		return !found
	})
	return m.spend(len(m.line.shown)) && found
}

// textField matches a field's whole value, in any letter case.
type textField struct {
	name  string
	value phrase
}

// matches looks for the value as a phrase first. That is quicker, and it is all that a word filter knows.
func (f textField) matches(m *Matcher) bool {
	return f.value.matches(m) && m.hasField(f.name, func(value []byte) bool {
		m.line.scratch = record.AppendFolded(m.line.scratch[:0], value)
		return bytes.Equal(m.line.scratch, f.value.folded)
	})
}

func (f textField) need() index.Need  { return f.value.need() }
func (f textField) phrases() []phrase { return f.value.phrases() }

// numberField compares a field's value. It needs no word, since 1e3 is 1000 too.
type numberField struct {
	unindexed
	name  string
	op    operator
	bound number
	// lastKey is the name from its last dot on, folded.
	lastKey []byte
}

func newNumberField(name string, op operator, bound number) numberField {
	lastKey := name[strings.LastIndexByte(name, '.')+1:]
	return numberField{name: name, op: op, bound: bound, lastKey: record.AppendFolded(nil, []byte(lastKey))}
}

func (f numberField) matches(m *Matcher) bool { return f.mayMatch(m) && m.hasField(f.name, f.accepts) }

func (f numberField) accepts(value []byte) bool {
	parsed, isNumber := parseNumber(value)
	return isNumber && f.op.holds(parsed.compare(f.bound))
}

// mayMatch looks at what follows the key in the text, which spares most lines the reading of all their fields.
func (f numberField) mayMatch(m *Matcher) bool {
	text := m.line.foldedText()
	at := indexOf(text, f.lastKey)
	if m.spend(len(text) / bytesPerStep); record.HasEscapes(text) {
		return true
	}
	if at < 0 {
		return false
	}
	rest := text[at+len(f.lastKey):]
	for len(rest) > 0 && (rest[0] == '"' || rest[0] == ':' || rest[0] == '=' || rest[0] == ' ' || rest[0] == '\t') {
		rest = rest[1:]
	}
	isArray, isRepeated := len(rest) > 0 && rest[0] == '[', indexOf(text[min(at+1, len(text)):], f.lastKey) >= 0
	return isArray || isRepeated || f.accepts(rest[:numberLength(rest)])
}

// numberLength counts the characters at the start that a number may have.
func numberLength(text []byte) int {
	for i, c := range text {
		if (c < '0' || c > '9') && c != '.' && c != '-' && c != '+' && c|0x20 != 'e' {
			return i
		}
	}
	return len(text)
}

type number struct {
	value float64
	// whole has the text of a whole number that is too long for value to tell from its neighbours.
	whole string
}

// parseNumber reads a decimal number. One with a leading zero is a code, such as 007.
func parseNumber(text []byte) (number, bool) {
	const exactDigits = 15
	digits := bytes.TrimPrefix(text, []byte("-"))
	wholeDigits, whole := 0, 0.0
	for wholeDigits < len(digits) && digits[wholeDigits] >= '0' && digits[wholeDigits] <= '9' {
		whole = 10*whole + float64(digits[wholeDigits]-'0')
		wholeDigits++
	}
	if wholeDigits == 0 || wholeDigits > 1 && digits[0] == '0' || numberLength(digits) < len(digits) {
		return number{}, false
	}
	if wholeDigits == len(text) && wholeDigits <= exactDigits {
		return number{value: whole}, true
	}
	value, err := strconv.ParseFloat(string(text), 64)
	if wholeDigits == len(digits) && wholeDigits > exactDigits {
		return number{value: value, whole: string(digits)}, err == nil
	}
	return number{value: value}, err == nil
}

func (n number) compare(other number) int {
	if n.value != other.value || n.whole == "" || other.whole == "" {
		return cmp.Compare(n.value, other.value)
	}
	return cmp.Compare(n.value, 0) * cmp.Or(cmp.Compare(len(n.whole), len(other.whole)), cmp.Compare(n.whole, other.whole))
}

// levelIs compares a line's level. A line without one never matches.
type levelIs struct {
	unindexed
	op    operator
	level record.Level
}

func (l levelIs) matches(m *Matcher) bool {
	line := &m.line
	if !line.hasLevel {
		line.level, line.hasLevel = line.fields.Level(line.shown), true
		m.spend(len(line.shown))
	}
	return line.level != record.NoLevel && l.op.holds(cmp.Compare(line.level, l.level))
}
