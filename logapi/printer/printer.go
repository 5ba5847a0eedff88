// Package printer owns how lines look on the output of `kubectl sweepd logs` and `sweepd logs`.
package printer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logstore/record"
)

const (
	// timestampLayout is that of `kubectl logs --timestamps`.
	timestampLayout = "2006-01-02T15:04:05.000000000Z07:00"
	bufferSize      = 64 << 10
	// maxJSONLine bounds memory. A longer line becomes several objects.
	maxJSONLine = 4 << 20
)

// ErrLimitReached means that Options.LimitBytes have been printed.
var ErrLimitReached = errors.New("the limit of bytes is reached")

// Options choose the format.
type Options struct {
	Timestamps, JSON bool
	// Prefix starts each line with its pod and container, and PrefixNamespace with its namespace too.
	Prefix, PrefixNamespace bool
	// Colour gives each pod's prefix a colour.
	Colour bool
	// Terminal escapes control codes.
	Terminal bool
	// LimitBytes is zero for no limit.
	LimitBytes int64
}

// Origin is where lines come from.
type Origin struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	PodUID    string `json:"podUID"`
	Container string `json:"container"`
	Node      string `json:"node,omitempty"`
}

type lineJSON struct {
	Time time.Time `json:"time"`
	Origin
	Stream  string `json:"stream"`
	Message string `json:"message"`
	Partial bool   `json:"partial,omitempty"`
}

// Printer is for one goroutine at a time.
type Printer struct {
	options Options
	out     io.Writer
	buffer  []byte
	written int64
	err     error

	// open is the container whose line has been printed in part, if any, and begun is that line.
	// Only for JSON does it hold the text so far.
	open  *Container
	begun record.Line
}

// New returns a printer to out.
func New(out io.Writer, options Options) *Printer {
	if options.JSON && options.Terminal {
		out = clip.Terminal(out) // JSON leaves DEL and the control codes above ASCII as they are.
	}
	return &Printer{options: options, out: out}
}

// Container prints the lines of one origin.
type Container struct {
	printer *Printer
	origin  Origin
	prefix  []byte
}

// Container returns the printer of an origin's lines.
func (p *Printer) Container(origin Origin) *Container {
	c := &Container{printer: p, origin: origin}
	if !p.options.Prefix {
		return c
	}
	name := "pod/" + origin.Pod + "/" + origin.Container
	if p.options.PrefixNamespace {
		name = origin.Namespace + "/" + name
	}
	name = "[" + clip.Line(name) + "]"
	if p.options.Colour {
		colours := []int{32, 33, 34, 35, 36, 92, 93, 94, 95, 96} // Red would read as an error.
		colour := colours[crc32.ChecksumIEEE([]byte(origin.Pod))%uint32(len(colours))]
		name = fmt.Sprintf("\x1b[%dm%s%s", colour, name, resetColour)
	}
	c.prefix = []byte(name + " ")
	return c
}

// Add prints a line. Flush reports errors.
func (c *Container) Add(line record.Line) {
	p := c.printer
	if p.open != nil && (p.open != c || p.begun.Stream != line.Stream) {
		p.endLine(true)
	}
	if p.open == nil {
		c.beginLine(line)
	}
	switch {
	case p.options.JSON:
		p.begun.Text = append(p.begun.Text, line.Text...)
	case p.options.Terminal && !line.Partial:
		p.buffer = appendEscaped(p.buffer, bytes.TrimSuffix(line.Text, []byte("\r")))
	case p.options.Terminal:
		p.buffer = appendEscaped(p.buffer, line.Text)
	default:
		p.buffer = append(p.buffer, line.Text...)
	}
	if !line.Partial || len(p.begun.Text) >= maxJSONLine {
		p.endLine(line.Partial)
	}
	if len(p.buffer) >= bufferSize {
		_ = p.Flush()
	}
}

// Flush flushes the printer.
func (c *Container) Flush() error { return c.printer.Flush() }

// FlushIfDue flushes too, since a write to a pipe or a terminal is cheap.
func (c *Container) FlushIfDue() error { return c.printer.Flush() }

func (c *Container) beginLine(line record.Line) {
	p := c.printer
	p.open, p.begun.Time, p.begun.Stream = c, line.Time, line.Stream
	if p.options.JSON {
		return
	}
	p.buffer = append(p.buffer, c.prefix...)
	if p.options.Timestamps && !line.Time.IsZero() {
		p.buffer = append(line.Time.AppendFormat(p.buffer, timestampLayout), ' ')
	}
}

func (p *Printer) endLine(partial bool) {
	if p.options.JSON {
		encoded, _ := json.Marshal(lineJSON{ // A record's year has four digits, so it cannot fail.
			Time: p.begun.Time, Origin: p.open.origin, Stream: p.begun.Stream.String(), Message: string(p.begun.Text), Partial: partial,
		})
		p.buffer = append(p.buffer, encoded...)
	}
	p.buffer = append(p.buffer, '\n')
	p.open, p.begun.Text = nil, p.begun.Text[:0]
}

// NeedsTimes reports whether the lines' times are printed.
func (p *Printer) NeedsTimes() bool { return p.options.Timestamps || p.options.JSON }

// Flush writes what is buffered. After an error, nothing more is written.
func (p *Printer) Flush() error {
	pending := p.buffer
	p.buffer = p.buffer[:0]
	if p.err != nil || len(pending) == 0 {
		return p.err
	}
	left := p.options.LimitBytes - p.written
	reached := p.options.LimitBytes > 0 && int64(len(pending)) >= left
	if reached {
		pending = pending[:left]
	}
	p.written += int64(len(pending))
	if _, p.err = p.out.Write(pending); p.err == nil && reached {
		p.err = ErrLimitReached
	}
	return p.err
}

// Close prints what is left. In plain text, a line that its container never finished gets no newline, as in kubectl.
func (p *Printer) Close() error {
	if p.open != nil && (p.options.JSON || p.options.Prefix) {
		p.endLine(true)
	}
	return p.Flush()
}
