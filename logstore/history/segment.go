// Package history reads a container's logs back: it lists its runs on the node
// and in the archive, and turns the segments of any store into the lines it printed.
package history

import (
	"io"
	"os"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// Segment is a range of a run's records in some store, such as a rotated file.
type Segment interface {
	// Times bounds the times of its records. first is zero if it is not known.
	Times() (first, last time.Time)
	Open() (Content, error)
}

// Content is an open Segment.
type Content struct {
	// Name is for messages.
	Name string
	Data *io.SectionReader
	Gzip bool
	// Limit, unless zero, is the most that it may unpack to.
	Limit int64
	// Lead is as in Options, for this segment.
	Lead int64
	io.Closer

	// file is set for a file of this node, which the runtime may still be writing.
	file *os.File
}

// Stretch is segments of one run that follow each other without a gap.
type Stretch struct {
	Attempt int
	// Segments are those yet to be read, oldest first.
	Segments []Segment
	// Continues is true if its first record is the next after those of the stretch before.
	Continues bool
	// ResumesAt is the time of its first record, if lines were dropped between the two.
	ResumesAt time.Time
	// More, unless nil, returns some of the segments that follow, past the window. It is asked while a wanted line is unfinished.
	More func() []Segment

	// cursor is set for a run's own directory, where files move and a live file comes after the segments.
	cursor *cursor
	// first and last are the starts of a saved copy's first and last rotations.
	first, last time.Time
	// endsBefore is the end of its last segment from before the window, or zero.
	endsBefore time.Time
}

// extend adds segments if the joiner needs them, and reports whether it did.
func (s *Stretch) extend(j *joiner) bool {
	if s.More == nil || !j.awaitsRest() {
		return false
	}
	more := s.More()
	if s.Segments = append(s.Segments, more...); len(more) == 0 {
		s.More = nil
	}
	return len(more) > 0
}

// close does nothing for the zero Content.
func (c Content) close() {
	if c.Closer != nil {
		_ = c.Close() // It was only read.
	}
}

// contentOf returns a range of a file of this node.
func contentOf(file *os.File, from, to int64) Content {
	return Content{Name: file.Name(), Data: io.NewSectionReader(file, from, to-from), Gzip: logdir.IsGzip(file.Name()), Closer: file, file: file}
}
