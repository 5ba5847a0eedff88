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
	streams     [record.Streams]struct {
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

// admit reports whether a line is new, and takes note of it.
func (p *position) admit(line record.Line) bool {
	s := &p.streams[line.Stream]
	if s.replaying {
		if line.Time.Before(s.at) {
			return false
		}
		if line.Time.Equal(s.at) && s.repeats > 0 {
			s.repeats--
			return false
		}
		s.replaying = false
	}
	if !line.Time.Equal(s.at) {
		s.at, s.count = line.Time, 0
	}
	s.count++
	p.startNoLaterThan(line.Time)
	p.last = line.Time
	return true
}

// resume returns the time from which to ask again, and false if nothing was printed yet.
func (p *position) resume() (since time.Time, known bool) {
	for i := range p.streams {
		s := &p.streams[i]
		if s.count == 0 {
			s.at = p.first
		}
		s.replaying, s.repeats = true, s.count
	}
	return p.last.Add(-filter.Slack), !p.first.IsZero()
}
