package record

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendFolded appends text with each letter in one case. Every character keeps its place and its length.
func AppendFolded(out, text []byte) []byte {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	start := len(out)
	out = slices.Grow(out, len(text)+8)
	// Eight bytes at a time, since a search folds every line. The last step may reach into the spare room.
	room := append(append(out, text...), 0, 0, 0, 0, 0, 0, 0, 0)[start:]
	var all uint64
	for ; len(room) > 8; room = room[8:] {
		chars := binary.LittleEndian.Uint64(room)
		low := chars &^ highBits
		upper := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ chars & highBits
		binary.LittleEndian.PutUint64(room, chars|upper>>2)
		all |= chars
	}
	out = out[:start+len(text)]
	if all&highBits != 0 {
		foldBeyondASCII(out[start:])
	}
	return out
}

func foldBeyondASCII(text []byte) {
	for at := 0; at < len(text); {
		char, size := utf8.DecodeRune(text[at:])
		if size > 1 {
			utf8.EncodeRune(text[at:], Fold(char))
		}
		at += size
	}
}

// Fold returns the letter that stands for all cases of char. The few whose cases differ in length stand for themselves.
func Fold(char rune) rune {
	const firstCaseless, lastCaseless = 0x2e00, 0xa63f // Chinese and Japanese lie between.
	if char >= firstCaseless && char <= lastCaseless {
		return char
	}
	if folded := unicode.ToLower(unicode.ToUpper(char)); utf8.RuneLen(folded) == utf8.RuneLen(char) {
		return folded
	}
	return char
}

// HasEscapes reports whether AppendUnescaped may change text.
func HasEscapes(text []byte) bool { return bytes.IndexByte(text, '\\') >= 0 }

// AppendUnescaped appends text with the escapes of JSON, Go and nginx decoded, such as \n, \u8d85 and \xE8.
// It drops escaped colour codes, and leaves what is no escape.
func AppendUnescaped(out, text []byte) []byte {
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 || at == len(text)-1 {
			return append(out, text...)
		}
		var size int
		out, size = appendEscape(append(out, text[:at]...), text[at:])
		text = text[at+size:]
	}
}

// appendEscape decodes the escape that text starts with, and returns its length.
func appendEscape(out, text []byte) (_ []byte, size int) {
	if at := bytes.IndexByte([]byte(`"\/nrtbf`), text[1]); at >= 0 {
		return append(out, "\"\\/\n\r\t\b\f"[at]), 2
	}
	char, size := hexEscape(text)
	switch {
	case size == 0:
		return append(out, '\\'), 1
	case char == escape && colourLength(text[size:]) > 0:
		return out, size + colourLength(text[size:])
	case text[1] == 'x':
		return append(out, byte(char)), size
	}
	if second, more := hexEscape(text[size:]); utf16.DecodeRune(char, second) != utf8.RuneError {
		char, size = utf16.DecodeRune(char, second), size+more
	}
	return utf8.AppendRune(out, char), size
}

// hexEscape reads \xHH or \uHHHH. The size is zero if text starts with neither.
func hexEscape(text []byte) (char rune, size int) {
	var decoded [2]byte
	var err error
	switch {
	case len(text) >= 4 && text[0] == '\\' && text[1] == 'x':
		_, err = hex.Decode(decoded[1:], text[2:4])
		size = 4
	case len(text) >= 6 && text[0] == '\\' && text[1] == 'u':
		_, err = hex.Decode(decoded[:], text[2:6])
		size = 6
	}
	if err != nil {
		return 0, 0
	}
	return rune(decoded[0])<<8 | rune(decoded[1]), size
}

// colourLength returns the length of what follows the escape character in a colour code, or zero.
func colourLength(text []byte) int {
	if len(text) == 0 || text[0] != '[' {
		return 0
	}
	rest := bytes.TrimLeft(text[1:], "0123456789;:")
	if len(rest) == 0 || rest[0] != 'm' {
		return 0
	}
	return len(text) - len(rest) + 1
}
