package readers

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	// pollerOpens within a second mark a reader that opens the file anew for each poll.
	pollerOpens = 3
)

// openCount works out from a directory's events how many readers have the live file open.
type openCount struct {
	// files counts the times that another file took the live name.
	files int
	// fromStart is true if every open of the present file was seen.
	fromStart bool
	// open is the opens less the closes, and writers how many of those are the runtime's.
	open, writers int
	// hidden is true if reads show a reader whose open was not seen.
	hidden bool

	// opens counts all opens by others since the directory was last watched, and recentOpens those since recentSince.
	opens, recentOpens int
	recentSince        time.Time
	// lastPoll is the number of the last poll that had an event for the file.
	lastPoll int
	// ownOpens are the opens still to be seen that the agent made itself.
	ownOpens  int
	movedFrom string
}

// handle takes in one event of the directory.
func (o *openCount) handle(e event, live string, poll int, now time.Time) {
	if e.mask&unix.IN_MOVED_FROM != 0 {
		o.movedFrom = e.name
	}
	if e.name != live {
		return
	}
	o.lastPoll = poll
	switch {
	case e.mask&unix.IN_CREATE != 0, e.mask&unix.IN_MOVED_TO != 0 && logdir.IsStaged(o.movedFrom):
		o.startFile(true, 1)
	case e.mask&unix.IN_MOVED_TO != 0:
		// conmon opens its file under another name. Any other file has been here before.
		o.startFile(o.movedFrom == live+".tmp", 0)
	case e.mask&unix.IN_OPEN != 0:
		o.countOpen(now)
	case e.mask&unix.IN_CLOSE_WRITE != 0 && o.writers == 0:
		o.writers = 1 // A restarted runtime closes the file and opens it again.
	case o.open > 0 && e.mask&unix.IN_CLOSE != 0:
		o.open--
	case e.mask&unix.IN_CLOSE != 0:
		o.hidden = false
	}
}

func (o *openCount) startFile(fromStart bool, writers int) {
	o.files++
	o.fromStart, o.hidden = fromStart, false
	o.open, o.writers = 0, writers
}

// restart forgets the opens, after events were missed.
func (o *openCount) restart() {
	o.hidden = o.readers() > 0
	o.fromStart = false
	o.open, o.writers, o.opens, o.ownOpens = 0, 0, 0, 0
}

func (o *openCount) countOpen(now time.Time) {
	o.open++
	if o.ownOpens > 0 {
		o.ownOpens--
		return
	}
	if now.Sub(o.recentSince) > time.Second {
		o.recentSince, o.recentOpens = now, 0
	}
	o.opens++
	o.recentOpens++
}

// noteRead takes in that someone has read the file. A descriptor that was closed in this poll or the last may explain that.
func (o *openCount) noteRead(poll int) {
	polls := !o.fromStart && o.recentOpens >= pollerOpens
	explained := o.lastPoll > 0 && poll-o.lastPoll <= 1
	if o.counted() == 0 && (polls || !explained) {
		o.hidden = true
	}
}

func (o *openCount) counted() int { return max(o.open-o.writers, 0) }

// readers may be too low, but never counts one twice: a hidden reader is counted once it opens the file again.
func (o *openCount) readers() int {
	if o.hidden {
		return max(o.counted(), 1)
	}
	return o.counted()
}

// steadyCount leaves out descriptors that are open only briefly, such as a scan's or cat's.
type steadyCount struct {
	count int
	// rising is the lowest count since risingSince, while that is above count.
	rising      int
	risingSince time.Time
	// arrivedAt is when the reader that last raised the count came.
	arrivedAt time.Time
}

func (s *steadyCount) sample(open int, hold time.Duration, now time.Time) {
	switch {
	case open <= s.count:
		s.count, s.risingSince = open, time.Time{}
	case s.risingSince.IsZero():
		s.rising, s.risingSince = open, now
	default:
		s.rising = min(s.rising, open)
		if now.Sub(s.risingSince) >= hold {
			s.count, s.arrivedAt, s.risingSince = s.rising, s.risingSince, time.Time{}
		}
	}
}
