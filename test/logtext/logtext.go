// Package logtext turns what history reads into plain text, for tests.
package logtext

import (
	"io"
	"time"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

// Output is a history.Output. It writes the lines before a message first.
type Output struct {
	To             io.Writer
	OnWarn, OnNote func(string)
	// Counts are those that were given.
	Counts []filter.Count

	text []byte
	// open is set while a line of the stream last has no end yet.
	open bool
	last record.Stream
	err  error
}

// Add implements history.Output.
func (o *Output) Add(line record.Line) {
	if o.open && o.last != line.Stream {
		o.text = append(o.text, '\n')
	}
	o.text = append(o.text, line.Text...)
	if !line.Partial {
		o.text = append(o.text, '\n')
	}
	o.open, o.last = line.Partial, line.Stream
	if len(o.text) >= 64<<10 {
		_ = o.Flush()
	}
}

// Warn implements history.Output.
func (o *Output) Warn(message string) {
	_ = o.Flush()
	o.OnWarn(message)
}

// Note implements history.Output.
func (o *Output) Note(message string) {
	_ = o.Flush()
	o.OnNote(message)
}

// Count implements history.Output.
func (o *Output) Count(count filter.Count) { o.Counts = append(o.Counts, count) }

// Progress implements history.Output.
func (*Output) Progress(time.Time) {}

// CaughtUp implements history.Output.
func (*Output) CaughtUp() {}

// FlushIfDue implements history.Output.
func (o *Output) FlushIfDue() error { return o.Flush() }

// Flush implements history.Output.
func (o *Output) Flush() error {
	if o.err == nil && len(o.text) > 0 {
		_, o.err = o.To.Write(o.text)
	}
	o.text = o.text[:0]
	return o.err
}
