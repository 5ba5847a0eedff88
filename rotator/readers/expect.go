package readers

import (
	"context"
	"slices"
	"time"
)

// expectOpen has the log looked at as soon as its collector opens the new live file. One that opened it,
// read it and exited between two samples would get all those lines again.
func (r *Readers) expectOpen(l *log) {
	if !l.expectsOpen(time.Now()) || slices.Contains(r.expected, l) {
		return
	}
	r.expected = append(r.expected, l)
	select {
	case r.expecting <- struct{}{}:
	default:
	}
}

func (l *log) expectsOpen(now time.Time) bool {
	isOnItsWay := func(f *follower) bool { return !f.attached && f.process.isAlive() && f.reader.takesCatchUp() }
	return l.watch.number != 0 && now.Sub(l.rotatingAt) < settlingTime && slices.ContainsFunc(l.followers, isOnItsWay)
}

// awaitOpens lets the watches wake the agent, but only while an open is expected.
func (r *Readers) awaitOpens(ctx context.Context) {
	for ctx.Err() == nil {
		if fd, isExpecting := r.lookAtOpened(); isExpecting {
			awaitEvent(fd, pollInterval)
			continue
		}
		select {
		case <-r.expecting:
		case <-ctx.Done():
		}
	}
}

// lookAtOpened returns the watches' descriptor, and whether any log still expects an open.
func (r *Readers) lookAtOpened() (fd int, isExpecting bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.watches.drain(now, 0)
	r.expected = slices.DeleteFunc(r.expected, func(l *log) bool {
		if l.watch.fired() {
			r.schedule(l, now)
		}
		return !l.expectsOpen(now)
	})
	return r.watches.fd, len(r.expected) > 0
}
