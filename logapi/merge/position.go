package merge

import (
	"time"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

// position is how far a container has been printed, so that a new connection repeats and skips nothing.
// Stdout and stderr each are in the order of time, but may overtake each other. Several lines can share a time.
type position struct {
	// first is the time of the first line, and last that of the newest.
	first, last time.Time
	// awaitsRepeat is set until a new connection brings a line, if an earlier one has.
	awaitsRepeat bool
	streams      [record.Streams]struct {
		at time.Time
		// count is how many lines of that time were printed.
		count int
		// replaying is set until a new connection has passed them, and repeats counts those that it has yet to pass.
		replaying bool
		repeats   int
	}
}

func (p *position) startNoLaterThan(at time.Time) {
	if p.first.IsZero() {
		p.first, p.last = at, at
	}
}

// admit takes note of a line. afterGap means that a new connection has brought none of the lines that it should have repeated.
func (p *position) admit(line record.Line) (isNew, afterGap bool) {
	afterGap = p.awaitsRepeat && line.Time.After(p.last)
	p.awaitsRepeat = false
	s := &p.streams[line.Stream]
	if s.replaying {
		if line.Time.Before(s.at) {
			return false, false
		}
		if line.Time.Equal(s.at) && s.repeats > 0 {
			s.repeats--
			return false, false
		}
		s.replaying = false
	}
	if !line.Time.Equal(s.at) {
		s.at, s.count = line.Time, 0
	}
	s.count++
	p.startNoLaterThan(line.Time)
	p.last = line.Time
	return true, afterGap
}

// resume returns the time from which to ask again, and false if nothing was printed yet.
func (p *position) resume() (since time.Time, known bool) {
	for i := range p.streams {
		s := &p.streams[i]
		if s.count == 0 {
			s.at = p.first
		}
		s.replaying, s.repeats = true, s.count
		p.awaitsRepeat = p.awaitsRepeat || s.count > 0
	}
	return p.last.Add(-filter.Slack), !p.first.IsZero()
}
