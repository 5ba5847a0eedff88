package logs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi/merge"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

const (
	// timestampLayout is that of `kubectl logs --timestamps`.
	timestampLayout = "2006-01-02T15:04:05.000000000Z07:00"
	bufferSize      = 64 << 10
	// maxHeldLine bounds memory. A longer line becomes several objects, or several lines on a terminal.
	maxHeldLine = 4 << 20
)

// errLimitReached means that format.LimitBytes have been printed.
var errLimitReached = errors.New("the limit of bytes is reached")

// format is how lines look.
type format struct {
	Timestamps, JSON bool
	// Prefix starts each line with its pod and container, and PrefixNamespace with its namespace too.
	Prefix, PrefixNamespace bool
	// Colour gives each pod's prefix a colour.
	Colour bool
	// Terminal leaves out or escapes control codes.
	Terminal bool
	// Groups puts -- between a match's neighbours and the next that do not follow them.
	Groups bool
	// Highlight, if set, tells what to mark in a match.
	Highlight *filter.Matcher
	// LimitBytes is zero for no limit.
	LimitBytes int64
}

// holdsLines reports whether a line is printed only once it is whole.
func (f format) holdsLines() bool { return f.JSON || f.Terminal || f.Highlight != nil }

type lineJSON struct {
	Time time.Time `json:"time"`
	merge.Origin
	Stream  string `json:"stream"`
	Message string `json:"message"`
	Partial bool   `json:"partial,omitempty"`
	Context bool   `json:"context,omitempty"`
}

// printer is the merge.Output of a command.
type printer struct {
	note    func(string)
	format  format
	out     io.Writer
	buffer  []byte
	written int64
	err     error
	colours map[string]int
	// shown is scratch space.
	shown []byte
	// hasPrinted is set from the first line on.
	hasPrinted bool

	// open is the container whose line has been printed in part, if any, and begun is that line.
	// It has the text so far only if the format holds lines.
	open  *container
	begun record.Line
}

func newPrinter(out io.Writer, note func(string), format format) *printer {
	if format.JSON && format.Terminal {
		out = clip.Terminal(out) // JSON leaves DEL and the control codes above ASCII as they are.
	}
	return &printer{format: format, note: note, out: out, colours: map[string]int{}}
}

// container prints the lines of one origin.
type container struct {
	printer    *printer
	origin     merge.Origin
	prefix     []byte
	hasPrinted bool
}

// Container implements merge.Output.
func (p *printer) Container(origin merge.Origin) func(record.Line) {
	c := &container{printer: p, origin: origin}
	if !p.format.Prefix {
		return c.add
	}
	name := "pod/" + origin.Pod + "/" + origin.Container
	if p.format.PrefixNamespace {
		name = origin.Namespace + "/" + name
	}
	name = "[" + clip.Line(name) + "]"
	if p.format.Colour {
		name = fmt.Sprintf("\x1b[%dm%s%s", p.colourOf(origin), name, resetColour)
	}
	c.prefix = []byte(name + " ")
	return c.add
}

// colourOf gives the pods the colours in turn, so that any ten that came one after another differ.
func (p *printer) colourOf(origin merge.Origin) int {
	colours := []int{32, 33, 34, 35, 36, 92, 93, 94, 95, 96} // Red would read as an error.
	pod := origin.Namespace + "/" + origin.Pod
	if p.colours[pod] == 0 {
		p.colours[pod] = colours[len(p.colours)%len(colours)]
	}
	return p.colours[pod]
}

// add prints a line. Flush reports errors.
func (c *container) add(line record.Line) {
	p := c.printer
	if p.open != nil && (p.open != c || p.begun.Stream != line.Stream) {
		p.endLine(true)
	}
	if p.open == nil {
		c.beginLine(line)
	}
	if p.format.holdsLines() {
		p.begun.Text = append(p.begun.Text, line.Text...)
	} else {
		p.buffer = append(p.buffer, line.Text...)
	}
	if !line.Partial || len(p.begun.Text) >= maxHeldLine {
		p.endLine(line.Partial)
	}
	if len(p.buffer) >= bufferSize {
		_ = p.Flush()
	}
}

func (c *container) beginLine(line record.Line) {
	p := c.printer
	p.open, p.begun.Time, p.begun.Stream, p.begun.Context = c, line.Time, line.Stream, line.Context
	if p.format.JSON {
		return
	}
	if p.format.Groups && p.hasPrinted && (line.Skipped || !c.hasPrinted) {
		p.buffer = append(p.buffer, "--\n"...)
	}
	p.hasPrinted, c.hasPrinted = true, true
	p.buffer = append(p.buffer, c.prefix...)
	if p.format.Timestamps && !line.Time.IsZero() {
		p.buffer = append(line.Time.AppendFormat(p.buffer, timestampLayout), ' ')
	}
}

func (p *printer) endLine(partial bool) {
	if p.format.JSON {
		encoded, _ := json.Marshal(lineJSON{ // A record's year has four digits, so it cannot fail.
			Time: p.begun.Time, Origin: p.open.origin, Stream: p.begun.Stream.String(), Message: string(p.begun.Text),
			Partial: partial, Context: p.begun.Context,
		})
		p.buffer = append(p.buffer, encoded...)
	} else if !p.printHighlighted() {
		p.printHeld()
	}
	p.buffer = append(p.buffer, '\n')
	p.open, p.begun.Text = nil, p.begun.Text[:0]
}

// printHeld prints the text that is held, if any.
func (p *printer) printHeld() {
	if !p.format.Terminal {
		p.buffer = append(p.buffer, p.begun.Text...)
		return
	}
	p.shown = record.AppendShown(p.shown[:0], p.begun.Text, true)
	p.buffer = appendEscaped(p.buffer, p.shown)
}

// printHighlighted reports whether the line has something to mark. It then loses its own colours, in which the marks would drown.
func (p *printer) printHighlighted() bool {
	const mark = "\x1b[1;31m"
	if p.format.Highlight == nil || p.begun.Context {
		return false
	}
	p.shown = record.AppendShown(p.shown[:0], p.begun.Text, false)
	spans := p.format.Highlight.Highlights(p.shown)
	if len(spans) == 0 {
		return false
	}
	printed := 0
	for _, span := range spans {
		p.buffer = append(appendEscaped(p.buffer, p.shown[printed:span.From]), mark...)
		p.buffer = append(appendEscaped(p.buffer, p.shown[span.From:span.To]), resetColour...)
		printed = span.To
	}
	p.buffer = appendEscaped(p.buffer, p.shown[printed:])
	return true
}

// Note implements merge.Output.
func (p *printer) Note(message string) {
	_ = p.Flush() // The note belongs after the lines before it. Flush keeps its error.
	p.note(message)
}

// Flush writes what is buffered. After an error, nothing more is written.
func (p *printer) Flush() error {
	pending := p.buffer
	p.buffer = p.buffer[:0]
	if p.err != nil || len(pending) == 0 {
		return p.err
	}
	left := p.format.LimitBytes - p.written
	reached := p.format.LimitBytes > 0 && int64(len(pending)) >= left
	if reached {
		pending = pending[:left]
	}
	p.written += int64(len(pending))
	if _, p.err = p.out.Write(pending); p.err == nil && reached {
		p.err = errLimitReached
	}
	return p.err
}

// close prints what is left. In plain text to a pipe or a file, a line that its container never finished gets no newline, as in kubectl.
func (p *printer) close() error {
	if p.open != nil && (p.format.Prefix || p.format.holdsLines()) {
		p.endLine(true)
	}
	return p.Flush()
}
