package merge

import (
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

// longLines matches the lines that come in pieces. A node has no memory to join a long line, so it sends it whether it matches or not.
type longLines struct {
	filter  filter.Filter
	matcher *filter.Matcher
	held    [record.Streams]record.Line
	// decided is set within a line of more than maxJoined, and wanted is then its verdict.
	decided, wanted [record.Streams]bool
	// tooLong is called for such a line.
	tooLong func()
}

// add takes a piece, and returns a line if that completes one. One that does not match is marked as Context.
func (l *longLines) add(piece record.Line) (record.Line, bool) {
	stream, held := piece.Stream, &l.held[piece.Stream]
	switch {
	case !l.filter.HasPatterns():
		return piece, true
	case l.decided[stream]:
		l.decided[stream] = piece.Partial
		piece.Context = !l.wanted[stream]
		return piece, true
	case !piece.Partial && held.Text == nil:
		return piece, true // The node has matched it.
	}
	piece.Text, piece.Skipped = append(held.Text, piece.Text...), held.Skipped || piece.Skipped
	if *held = piece; piece.Partial && len(piece.Text) <= maxJoined {
		return record.Line{}, false
	}
	line := l.take(stream)
	if piece.Partial {
		l.decided[stream], l.wanted[stream] = true, !line.Context
		l.tooLong()
	}
	return line, true
}

// unfinished returns a line that the container never ended, if one is left.
func (l *longLines) unfinished() (record.Line, bool) {
	for stream := range record.Streams {
		if l.held[stream].Text != nil {
			return l.take(stream), true
		}
	}
	return record.Line{}, false
}

func (l *longLines) take(stream record.Stream) (line record.Line) {
	if l.matcher == nil {
		l.matcher, _ = l.filter.Matcher() // The node has taken the same patterns.
	}
	line, l.held[stream] = l.held[stream], record.Line{}
	line.Context = line.Context || !l.matcher.Match(line.Text)
	return line
}
