package web

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"unicode"
	"unicode/utf8"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

const (
	// maxRowText is how much of a line the list shows before the line is unfolded.
	maxRowText = 2000
	// A line's colours and highlights end after so many parts, since each is an element of the page.
	maxRowParts, maxLineParts = 200, 4000
)

// levelNames are the page's five levels.
var levelNames = [record.Levels]string{
	record.NoLevel: "other", record.Trace: "debug", record.Debug: "debug", record.Info: "info",
	record.Warn: "warn", record.Error: "error", record.Fatal: "error",
}

// row is a line of the list.
type row struct {
	Key       key    `json:"key"`
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
	Level     string `json:"level"`
	Size      int    `json:"size"`
	Cut       bool   `json:"cut,omitempty"`
	// Parts are made from text, and only for the rows that are sent.
	Parts []part `json:"parts"`
	text  []byte
}

func newRow(line wholeLine, at key) row {
	text := prefix(line.text, maxRowText)
	return row{
		Key: at, Namespace: line.origin.Namespace, Pod: line.origin.Pod, Container: line.origin.Container,
		Level: levelNames[record.LevelOf(line.text)], Size: len(line.text), Cut: len(text) < len(line.text), text: bytes.Clone(text),
	}
}

// prefix splits no character.
func prefix(text []byte, size int) []byte {
	if len(text) <= size {
		return text
	}
	for least := size - utf8.UTFMax; size > least && !utf8.RuneStart(text[size]); {
		size--
	}
	return text[:size]
}

// withParts fills in the rows' parts. The matcher may be nil.
func withParts(rows []row, matcher *filter.Matcher) []row {
	for i := range rows {
		rows[i].Parts = partsOf(rows[i].text, matcher, maxRowParts)
	}
	return orEmpty(rows)
}

// part is a stretch of a line that looks the same throughout.
type part struct {
	Text string `json:"text"`
	// Colour has the numbers of the colour codes just before the text. They add to those of earlier parts.
	Colour string `json:"colour,omitempty"`
	Mark   bool   `json:"mark,omitempty"`
}

var colourCode = regexp.MustCompile(`\x1b\[([0-9;:]*)m`)

// colourChange is a colour code, and its place in the text without codes.
type colourChange struct {
	at      int
	numbers string
}

func splitColours(line []byte) (plain []byte, changes []colourChange) {
	if !record.HasTerminalCodes(line) {
		return line, nil
	}
	coloured, end := record.AppendShown(nil, line, true), 0
	for _, code := range colourCode.FindAllSubmatchIndex(coloured, -1) {
		plain, end = append(plain, coloured[end:code[0]]...), code[1]
		changes = append(changes, colourChange{at: len(plain), numbers: cmp.Or(string(coloured[code[2]:code[3]]), "0")})
	}
	return append(plain, coloured[end:]...), changes
}

// partsOf splits a line wherever its colour or its highlight changes. The matcher may be nil.
func partsOf(line []byte, matcher *filter.Matcher, most int) []part {
	plain, changes := splitColours(line)
	var marks []filter.Span
	if matcher != nil {
		marks = matcher.Highlights(plain)
	}
	parts := []part{}
	for at := 0; at < len(plain); {
		if len(parts) == most {
			return append(parts, part{Text: visible(plain[at:]), Colour: "0"})
		}
		var next part
		end := len(plain)
		if len(changes) > 0 && changes[0].at == at {
			next.Colour, changes = changes[0].numbers, changes[1:]
		}
		if len(changes) > 0 {
			end = changes[0].at
		}
		if len(marks) > 0 && marks[0].To <= at {
			marks = marks[1:]
		}
		if len(marks) > 0 && marks[0].From <= at {
			next.Mark, end = true, min(end, marks[0].To)
		} else if len(marks) > 0 {
			end = min(end, marks[0].From)
		}
		next.Text, at = visible(plain[at:end]), end
		parts = append(parts, next)
	}
	return parts
}

// visible spells out the characters that would be unseen, or would reorder the text around them.
func visible(text []byte) string {
	shown := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '\t' || r == '\n' || r >= ' ' && r <= '~':
			shown = append(shown, text[0])
		case size == 1:
			shown = fmt.Appendf(shown, `\x%02x`, text[0])
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			shown = fmt.Appendf(shown, `\u%04x`, r)
		default:
			shown = append(shown, text[:size]...)
		}
		text = text[size:]
	}
	return string(shown)
}
