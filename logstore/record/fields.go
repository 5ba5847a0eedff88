package record

import (
	"bytes"
	"cmp"
)

// A line is read no further than to a value that is nested deeper, and a field with a longer name is left out.
const (
	maxNesting = 64
	maxName    = 1 << 10
)

// Field is a field of a JSON or logfmt line. The name of a nested one is joined with dots, and an array gives several of one name.
type Field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Fields returns the fields of a line, in its order.
func Fields(line []byte) (fields []Field) {
	new(FieldReader).Each(Shown(line), func(name, value []byte) bool {
		fields = append(fields, Field{Name: string(name), Value: string(value)})
		return true
	})
	return fields
}

// FieldReader keeps its memory from line to line. The zero value is ready.
type FieldReader struct {
	name, value []byte
	hasEscapes  bool
}

// Each calls visit with the fields of a line without terminal codes, until it returns false. It takes the
// NAME=VALUE pairs between any other text, as klog writes them, and a JSON object after that, as zap does.
func (r *FieldReader) Each(shown []byte, visit func(name, value []byte) (more bool)) {
	r.hasEscapes = HasEscapes(shown)
	for rest := trimBlanks(shown); len(rest) > 0; rest = trimBlanks(rest) {
		if startsObject(rest) {
			r.name = r.name[:0]
			r.walk(rest, 0, visit)
			return
		}
		var name, value []byte
		if name, value, rest = r.nextPair(rest); len(name) > 0 && !visit(name, value) {
			return
		}
	}
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func trimBlanks(text []byte) []byte {
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	return text
}

func startsObject(text []byte) bool {
	return len(text) > 0 && text[0] == '{' && bytes.HasPrefix(trimBlanks(text[1:]), []byte(`"`))
}

// walk visits the JSON value that text starts with, under the name so far, and returns what follows it. That is empty
// if visit wants no more, or the JSON is broken. With gjson this took three times as long, which was most of a search.
func (r *FieldReader) walk(text []byte, depth int, visit func(name, value []byte) bool) (rest []byte) {
	if text = trimBlanks(text); len(text) == 0 || depth > maxNesting {
		return nil
	}
	if text[0] != '{' && text[0] != '[' {
		end := scalarLength(text)
		if end == 0 || len(r.name) <= maxName && !visit(r.name, r.decode(text[:end])) {
			return nil
		}
		return text[end:]
	}
	parent, isObject := len(r.name), text[0] == '{'
	for rest = text[1:]; ; rest = rest[1:] {
		if rest = trimBlanks(rest); isObject && len(rest) > 0 && rest[0] == '"' {
			rest = r.walk(r.takeKey(rest, parent), depth+1, visit)
		} else if r.name = r.name[:parent]; !isObject && len(rest) > 0 && rest[0] != ']' {
			rest = r.walk(rest, depth+1, visit)
		}
		switch rest = trimBlanks(rest); {
		case len(rest) == 0:
			return nil
		case rest[0] == '}' || rest[0] == ']':
			return rest[1:]
		case rest[0] != ',':
			return nil
		}
	}
}

// takeKey puts a key after that much of the name, and returns what follows its colon.
func (r *FieldReader) takeKey(text []byte, parent int) (rest []byte) {
	end := quotedLength(text)
	if rest = trimBlanks(text[end:]); end == 0 || len(rest) == 0 || rest[0] != ':' {
		return nil
	}
	if r.name = r.name[:parent]; parent > 0 {
		r.name = append(r.name, '.')
	}
	r.name = append(r.name, r.decode(text[:end])...)
	return rest[1:]
}

// scalarLength is zero if text starts with no string, number or literal.
func scalarLength(text []byte) (end int) {
	if text[0] == '"' {
		return quotedLength(text)
	}
	for end < len(text) && text[end] > ' ' && text[end] != ',' && text[end] != '}' && text[end] != ']' {
		end++
	}
	return end
}

// quotedLength returns where the quote that text starts with is closed, or zero if it is not.
func quotedLength(text []byte) int {
	for at := 1; at < len(text); at++ {
		switch text[at] {
		case '"':
			return at + 1
		case '\\':
			at++
		}
	}
	return 0
}

// decode takes the quotes and escapes from a value that has them.
func (r *FieldReader) decode(raw []byte) []byte {
	if len(raw) < 2 || raw[0] != '"' || raw[len(raw)-1] != '"' {
		return raw
	}
	text := raw[1 : len(raw)-1]
	if !r.hasEscapes {
		return text
	}
	r.value = AppendUnescaped(r.value[:0], text)
	return r.value
}

// nextPair takes a pair, a word or a quoted text from the start. Only a pair has a name.
func (r *FieldReader) nextPair(text []byte) (name, value, rest []byte) {
	end := 0
	for end < len(text) && text[end] > ' ' && text[end] != '=' && text[end] != '"' {
		end++
	}
	if end == len(text) || text[end] != '=' {
		return nil, nil, text[end+valueLength(text[end:]):]
	}
	name, rest = text[:end], text[end+1:]
	end = valueLength(rest)
	return name, r.decode(rest[:end]), rest[end:]
}

// valueLength returns where the closing quote ends, or without an opening one where the next blank is.
func valueLength(text []byte) (end int) {
	if len(text) > 0 && text[0] == '"' {
		return cmp.Or(quotedLength(text), len(text))
	}
	for end < len(text) && !isBlank(text[end]) {
		end++
	}
	return end
}

// IsNamed compares a field's name in any letter case.
func IsNamed(name []byte, wanted string) bool {
	return len(name) == len(wanted) && bytes.EqualFold(name, []byte(wanted))
}
