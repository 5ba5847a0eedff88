package readers

import (
	"time"

	"github.com/sweepd/sweepd/rotator/tracker"
)

// Ignoring calls read, which reads a container's log for the agent itself, with the log's watch off. A reader's event
// in that moment is lost too, but a reader that follows the log causes another.
func (r *Readers) Ignoring(c *tracker.Container, read func()) {
	r.mu.Lock()
	if l := r.logs[c]; l != nil {
		r.suspendWatch(l)
	}
	r.ignored = c
	r.mu.Unlock()

	read()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.ignored = nil
	if l := r.logs[c]; l != nil {
		r.setWatch(l)
	}
}

// suspendWatch takes a log's watch off until setWatch, and keeps what it has seen.
func (r *Readers) suspendWatch(l *log) {
	if l.watch.number == 0 {
		return
	}
	r.watches.drain(time.Now(), 0)
	seen := l.watch.events
	r.watches.remove(&l.watch)
	l.watch.events = seen
}

// describe reads a file's first record once. That must not look like a stranger's read, since fruitless searches become rare.
func (r *Readers) describe(l *log, f *file, now time.Time) {
	if f.start.IsZero() && l.watch.number != 0 {
		r.suspendWatch(l)
		defer r.setWatch(l)
	}
	f.describe(now)
}
