package logs

import (
	"fmt"
	"regexp"
	"unicode"
	"unicode/utf8"
)

// colourCode is the one escape sequence that only changes how text looks.
var colourCode = regexp.MustCompile(`^\x1b\[[0-9;:]{0,64}m`)

const resetColour = "\x1b[0m"

// appendEscaped writes control codes as \x1b and the like. It keeps tabs and colours, and ends the colours.
func appendEscaped(out, text []byte) []byte {
	coloured := false
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		var colour []byte
		if r == '\x1b' {
			colour = colourCode.Find(text)
		}
		switch {
		case colour != nil:
			out, size, coloured = append(out, colour...), len(colour), true
		case r == '\t':
			out = append(out, '\t')
		case size == 1 && (r == utf8.RuneError || unicode.IsControl(r)):
			out = fmt.Appendf(out, `\x%02x`, text[0])
		case unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	if coloured {
		out = append(out, resetColour...)
	}
	return out
}
