package web

import (
	"context"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
	"github.com/sweepd/sweepd/logstore/record"
)

// maxLine bounds memory. A longer line becomes several.
const maxLine = 4 << 20

// wholeLine is a line that has been joined from its pieces. Its text is valid only until the next is read.
type wholeLine struct {
	origin *merge.Origin
	time   time.Time
	stream record.Stream
	// number counts the earlier lines of the same origin, stream and time.
	number int
	text   []byte
}

// readLines is merge.Read for whole lines. It calls take and note from one goroutine at a time.
func readLines(ctx context.Context, source logapi.Source, query merge.Query, take func(wholeLine), note func(string)) error {
	out := &joiner{take: take, note: note, open: map[*wholeLine]bool{}}
	err := merge.Read(ctx, source, query, out)
	for line := range out.open {
		out.end(line) // Its container has not finished it.
	}
	return err
}

// joiner is a merge.Output.
type joiner struct {
	take func(wholeLine)
	note func(string)
	// open has the lines that await more pieces.
	open map[*wholeLine]bool
}

func (j *joiner) Container(origin merge.Origin) func(record.Line) {
	var lines [record.Streams]wholeLine
	return func(piece record.Line) {
		line := &lines[piece.Stream]
		if !piece.Time.Equal(line.time) {
			if j.open[line] {
				j.end(line)
			}
			line.time, line.number = piece.Time, 0
		}
		line.origin, line.stream = &origin, piece.Stream
		if j.open[line] || piece.Partial {
			line.text = append(line.text, piece.Text...)
		} else {
			line.text = piece.Text
		}
		if piece.Partial && len(line.text) < maxLine {
			j.open[line] = true
		} else {
			j.end(line)
		}
	}
}

func (j *joiner) end(line *wholeLine) {
	j.take(*line)
	delete(j.open, line)
	line.text = nil
	line.number++
}

func (j *joiner) Note(message string) { j.note(message) }
func (*joiner) Flush() error          { return nil }
