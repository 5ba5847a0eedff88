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
		r.watches.drain(time.Now(), 0)
		seen := l.watch.events
		r.watches.remove(&l.watch)
		l.watch.events = seen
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
