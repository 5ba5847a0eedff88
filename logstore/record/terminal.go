package record

import (
	"bytes"
	"unicode/utf8"
)

const escape = '\x1b'

// HasTerminalCodes reports whether text needs AppendShown. It is quick, since a search asks it of every line.
func HasTerminalCodes(text []byte) bool {
	return bytes.IndexByte(text, escape) >= 0 || bytes.IndexByte(text, '\r') >= 0 || bytes.IndexByte(text, '\b') >= 0
}

// Shown returns a line without terminal codes. That is the line itself if it has none.
func Shown(text []byte) []byte {
	if !HasTerminalCodes(text) {
		return text
	}
	return AppendShown(nil, text, false)
}

// AppendShown appends a line without the codes that programs send to a terminal, but for colours if they are to be kept.
// A move of the cursor becomes a space, so that a progress bar's updates hide no text. Codes that it does not know stay.
func AppendShown(out, text []byte, keepColours bool) []byte {
	// erasable is how far a backspace reaches.
	erasable, begun, moved := len(out), false, false
	for len(text) > 0 {
		size := max(sequenceLength(text), plainLength(text), 1)
		code := text[:size]
		text = text[size:]
		switch c := code[0]; {
		case keepColours && isColour(code):
			out = append(out, code...)
			erasable = len(out)
		case c == '\r' || c == '\v' || c == '\f' || movesCursor(code):
			moved = begun
		case c == '\b':
			_, last := utf8.DecodeLastRune(out[erasable:])
			out = out[:len(out)-last]
		case c == escape && size > 1 || c == '\a' || c == '\x0e' || c == '\x0f': // The last two switch the character set.
		default:
			if moved {
				out = append(out, ' ')
			}
			out, begun, moved = append(out, code...), true, false
		}
	}
	return out
}

// plainLength counts the bytes before the first control code.
func plainLength(text []byte) int {
	for i, c := range text {
		if c < ' ' {
			return i
		}
	}
	return len(text)
}

// sequenceLength returns the length of the whole escape sequence that text starts with, or zero. ECMA-48 defines them.
func sequenceLength(text []byte) int {
	if len(text) < 2 || text[0] != escape {
		return 0
	}
	switch text[1] {
	case '[':
		return endOfCode(text, 2, '@')
	case ']', 'P', '_', '^', 'X':
		return endOfString(text)
	}
	return endOfCode(text, 1, '0')
}

// endOfCode passes over parameters, which are the printable characters below lowestFinal.
func endOfCode(text []byte, at int, lowestFinal byte) int {
	for at < len(text) && text[at] >= ' ' && text[at] < lowestFinal {
		at++
	}
	if at == len(text) || text[at] < lowestFinal || text[at] > '~' {
		return 0
	}
	return at + 1
}

// endOfString finds the end of a window's title, a link's address or the like.
func endOfString(text []byte) int {
	at := 2 + bytes.IndexAny(text[2:], "\a\x1b")
	switch {
	case text[at] == '\a':
		return at + 1
	case bytes.HasPrefix(text[at:], []byte("\x1b\\")):
		return at + 2
	}
	return 0
}

func isColour(code []byte) bool {
	return len(code) > 2 && code[0] == escape && code[1] == '[' && string(bytes.TrimLeft(code[2:], "0123456789;:")) == "m"
}

func movesCursor(code []byte) bool {
	return len(code) > 2 && code[0] == escape && code[1] == '[' && bytes.ContainsAny(code[len(code)-1:], "ABCDEFGHdf")
}
