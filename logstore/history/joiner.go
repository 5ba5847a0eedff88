package history

import (
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

// maxHeld bounds memory, unless Limits do. A longer line is passed on in pieces, and the other stream may then break it.
// That happens whether it matches or not, since only the whole line can tell. The pieces are matched just to count a tail.
const maxHeld = 4 << 20

// joiner joins each stream's records into lines, and passes on those that are wanted.
type joiner struct {
	emit   func(record.Line)
	window filter.Filter
	resume bool
	// match is nil if any text is wanted.
	match   func([]byte) bool
	maxHeld int
	// neighbours is set if emit also takes the lines that do not match.
	neighbours *filter.Neighbours

	// skip is how many more lines to pass over: of the wanted ones if skipsWanted is set, and otherwise of all.
	skip        int
	skipsWanted bool
	// wanted counts the lines that have passed the filter.
	wanted int
	lines  [record.Streams]line
}

type line struct {
	begun, unwanted, matched bool
	// decided is set if the line is one record, which has been matched.
	decided bool
	// open is set if a piece has been passed on, and cut if a piece was skipped, so that the rest must not pass for the whole.
	open, cut bool
	at        time.Time
	held      []byte
}

func (j *joiner) add(r record.Record) {
	l := &j.lines[r.Stream]
	if !l.begun {
		// Most lines are one record and do not match, and then their time is not worth parsing.
		if l.matched = j.match == nil || !r.Partial && j.match(r.Text); !l.matched && !r.Partial && j.neighbours == nil {
			j.passOver(false)
			return
		}
		j.begin(l, r)
	}
	switch {
	case !r.Partial:
		j.end(r.Stream, r.Text, false)
	case len(l.held)+len(r.Text) <= j.maxHeld && !l.open:
		l.held = append(l.held, r.Text...)
	default:
		j.addPiece(r.Stream, r.Text)
	}
}

func (j *joiner) begin(l *line, r record.Record) {
	at, err := r.Time()
	l.begun, l.decided, l.at = true, !r.Partial, at
	mayHaveEndedSince := j.resume && r.Partial && at.Before(j.window.Since)
	l.unwanted = err == nil && !j.window.Contains(at) && !mayHaveEndedSince
}

// complete returns what is held of a line with more of it, and whether the line is wanted.
func (j *joiner) complete(l *line, more []byte) (text []byte, wanted bool) {
	if text = more; len(l.held) > 0 {
		text = append(l.held, more...)
		l.held = text[:0]
	}
	l.matched = l.matched || !l.unwanted && !l.decided && j.match(text)
	return text, l.matched && !l.unwanted
}

func (j *joiner) addPiece(stream record.Stream, more []byte) {
	l := &j.lines[stream]
	text, _ := j.complete(l, more)
	if l.cut = l.cut || j.skip > 0; !l.unwanted && !l.cut {
		j.emit(record.Line{Time: l.at, Stream: stream, Partial: true, Text: text})
		l.open = true
	}
}

func (j *joiner) end(stream record.Stream, more []byte, unfinished bool) {
	l := &j.lines[stream]
	text, wanted := j.complete(l, more)
	isPassed := !j.passOver(wanted) && (wanted || l.open)
	isNeighbour := j.neighbours != nil && !l.unwanted
	if (isPassed || isNeighbour) && !l.cut {
		j.emit(record.Line{Time: l.at, Stream: stream, Partial: unfinished, Context: !isPassed, Text: text})
	} else if isNeighbour {
		j.neighbours.Skip()
	}
	if wanted {
		j.wanted++
	}
	*l = line{held: l.held}
}

// passOver reports whether a line that has ended is before the tail.
func (j *joiner) passOver(wanted bool) bool {
	if j.skip == 0 {
		return false
	}
	if wanted || !j.skipsWanted {
		j.skip--
	}
	return true
}

// isIdle reports whether lines that do not match can be left unread from here on.
func (j *joiner) isIdle() bool {
	isWithinLine := j.lines[record.Stdout].begun || j.lines[record.Stderr].begun
	countsEveryLine := j.skip > 0 && !j.skipsWanted
	return !isWithinLine && !countsEveryLine && (j.neighbours == nil || j.neighbours.Owed() == 0)
}

// awaitsRest reports whether a line that began in the window is unfinished.
func (j *joiner) awaitsRest() bool {
	return slices.ContainsFunc(j.lines[:], func(l line) bool { return l.begun && !l.unwanted })
}

// gap ends the unfinished lines, because what follows does not continue them.
func (j *joiner) gap() { j.endAll(false) }

// finish passes the unfinished lines on as they are.
func (j *joiner) finish() { j.endAll(true) }

func (j *joiner) endAll(unfinished bool) {
	for stream := range record.Streams {
		if j.lines[stream].begun {
			j.end(stream, nil, unfinished)
		}
	}
}
