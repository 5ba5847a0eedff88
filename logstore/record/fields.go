package record

import (
	"bytes"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// maxNesting bounds the work for a line, each level of which is passed over once for every level above it.
const maxNesting = 16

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
type FieldReader struct{ name, value []byte }

// Each calls visit with the fields of a line without terminal codes, until it returns false. It takes the
// NAME=VALUE pairs between any other text, as klog writes them, and a JSON object after that, as zap does.
func (r *FieldReader) Each(shown []byte, visit func(name, value []byte) (more bool)) {
	for rest := trimBlanks(shown); len(rest) > 0; rest = trimBlanks(rest) {
		if startsObject(rest) {
			r.name = r.name[:0]
			// Nothing keeps the string, and a copy of each line would make work for the garbage collector.
			r.walk(gjson.Parse(unsafe.String(&rest[0], len(rest))), 0, visit)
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

// walk visits what a JSON value holds, under the name so far.
func (r *FieldReader) walk(value gjson.Result, depth int, visit func(name, value []byte) bool) (more bool) {
	if value.Type != gjson.JSON {
		return visit(r.name, r.decode(unsafe.Slice(unsafe.StringData(value.Raw), len(value.Raw))))
	}
	if depth == maxNesting {
		return true
	}
	parent, isObject := len(r.name), value.IsObject()
	more = true
	value.ForEach(func(key, inner gjson.Result) bool {
		if r.name = r.name[:parent]; isObject && parent > 0 {
			r.name = append(r.name, '.')
		}
		r.name = append(r.name, key.Str...)
		more = r.walk(inner, depth+1, visit)
		return more
	})
	return more
}

// decode takes the quotes and escapes from a value that has them.
func (r *FieldReader) decode(raw []byte) []byte {
	if len(raw) == 0 || raw[0] != '"' {
		return raw
	}
	text := bytes.TrimSuffix(raw[1:], []byte(`"`))
	if !HasEscapes(text) {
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
func valueLength(text []byte) int {
	isQuoted := len(text) > 0 && text[0] == '"'
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case !isQuoted && isBlank(c):
			return at
		case isQuoted && c == '\\':
			at++
		case isQuoted && c == '"' && at > 0:
			return at + 1
		}
	}
	return len(text)
}

// IsNamed compares a field's name in any letter case.
func IsNamed(name []byte, wanted string) bool {
	return len(name) == len(wanted) && strings.EqualFold(unsafe.String(unsafe.SliceData(name), len(name)), wanted)
}
