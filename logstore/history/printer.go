package history

import (
	"time"

	"github.com/sweepd/sweepd/logstore/record"
)

// maxHeld bounds memory, unless Limits do. A longer line is passed on and matched in pieces, and the other stream may then break it.
const maxHeld = 4 << 20

// printer joins each stream's records into lines, and passes on those that are wanted.
type printer struct {
	out          Output
	since, until time.Time
	match        func([]byte) bool
	needsTimes   bool
	maxHeld      int

	// skip is how many more lines to pass over: of the wanted ones if skipsWanted is set, and otherwise of all.
	skip        int
	skipsWanted bool
	printed     int
	lines       [record.Streams]line
}

type line struct {
	begun, unwanted, matched bool
	// open is set if a piece has been passed on, and cut if a piece was skipped, so that the rest must not pass for the whole.
	open, cut bool
	at        time.Time
	held      []byte
}

func newPrinter(out Output, options Options) printer {
	p := printer{out: out, since: options.Since, until: options.Until, match: options.Match, maxHeld: maxHeld}
	p.needsTimes = options.Timestamps || !p.since.IsZero() || !p.until.IsZero()
	if options.Limits.maxHeld > 0 {
		p.maxHeld = options.Limits.maxHeld
	}
	return p
}

func (p *printer) add(r record.Record) {
	l := &p.lines[r.Stream]
	if !l.begun {
		// Most lines are one record and do not match, and then their time is not worth parsing.
		if l.matched = p.match == nil || !r.Partial && p.match(r.Text); !l.matched && !r.Partial {
			p.passOver(false)
			return
		}
		p.begin(l, r)
	}
	switch {
	case !r.Partial:
		p.end(r.Stream, r.Text, false)
	case len(l.held)+len(r.Text) <= p.maxHeld && !l.open:
		l.held = append(l.held, r.Text...)
	default:
		p.addPiece(r.Stream, r.Text)
	}
}

func (p *printer) begin(l *line, r record.Record) {
	l.begun = true
	if !p.needsTimes {
		return
	}
	at, err := r.Time()
	l.at = at
	l.unwanted = err == nil && (at.Before(p.since) || !p.until.IsZero() && at.After(p.until))
}

// complete returns what is held of a line with more of it, and whether the line is wanted.
func (p *printer) complete(l *line, more []byte) (text []byte, wanted bool) {
	if text = more; len(l.held) > 0 {
		text = append(l.held, more...)
		l.held = text[:0]
	}
	l.matched = l.matched || !l.unwanted && p.match(text)
	return text, l.matched && !l.unwanted
}

func (p *printer) addPiece(stream record.Stream, more []byte) {
	l := &p.lines[stream]
	text, wanted := p.complete(l, more)
	if l.cut = l.cut || p.skip > 0; wanted && !l.cut {
		p.out.Add(record.Line{Time: l.at, Stream: stream, Partial: true, Text: text})
		l.open = true
	}
}

func (p *printer) end(stream record.Stream, more []byte, unfinished bool) {
	l := &p.lines[stream]
	text, wanted := p.complete(l, more)
	if !p.passOver(wanted) && wanted && !l.cut {
		p.out.Add(record.Line{Time: l.at, Stream: stream, Partial: unfinished, Text: text})
		p.printed++
	}
	*l = line{held: l.held}
}

// passOver reports whether a line that has ended is before the tail.
func (p *printer) passOver(wanted bool) bool {
	if p.skip == 0 {
		return false
	}
	if wanted || !p.skipsWanted {
		p.skip--
	}
	return true
}

// gap ends the unfinished lines, because what follows does not continue them.
func (p *printer) gap() { p.endAll(false) }

// finish passes the unfinished lines on as they are.
func (p *printer) finish() { p.endAll(true) }

func (p *printer) endAll(unfinished bool) {
	for stream := range record.Streams {
		if p.lines[stream].begun {
			p.end(stream, nil, unfinished)
		}
	}
}
