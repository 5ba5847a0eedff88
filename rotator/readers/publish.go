package readers

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sweepd/sweepd/rotator/catchup"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// laggingAfter is longer than any collector's pause between two reads of a file that grows.
const laggingAfter = 3 * time.Second

// publish tells the monitor and the planner what the readers need.
func (r *Readers) publish(l *log, now time.Time) {
	if !l.restored {
		return
	}
	state, reading := l.container.State(), r.reading(l, now)
	if state.StorageBound {
		// Past its total, the pod would be evicted.
		reading.LeftToKubelet, reading.OutranksTotal = false, false
	}
	l.container.SetReading(reading)
	if !reading.PlansLike(state.Reading) && state.Phase != tracker.Gone {
		r.node.Prune(l.container)
	}
}

func (r *Readers) reading(l *log, now time.Time) retention.Reading {
	served, unserved, takers := r.served(l, now), r.unserved(l, now), r.takers(l)
	reading := retention.Reading{
		Readers: len(l.followers), AwaitsRead: len(unserved) > 0, OwedFrom: l.owedFrom,
		LeftToKubelet: now.Before(l.leftToKubeletUntil),
		OnlyViewers:   len(l.followers) > 0 && !slices.ContainsFunc(l.followers, func(f *follower) bool { return !f.reader.kind.viewer }),
	}
	if l.hidden.isKnown() && r.node.Settings.Load().ReaderWait > 0 {
		reading.Readers = max(reading.Readers, 1)
		reading.LeftToKubelet, reading.WholeFiles = true, true
	}
	if l.owed > 0 || l.catchUp.isOpen() {
		reading.CatchUpBytes = min(window(l.container.State()), l.owed) + min(catchup.Overhead, l.container.State().Limits.Total()/10)
	}
	for _, f := range l.followers {
		isLagging := !f.behindSince.IsZero() && now.Sub(f.behindSince) > laggingAfter
		reading.Lagging = reading.Lagging || isLagging
		reading.WholeFiles = reading.WholeFiles || f.reader.readsGzip || !f.reader.ignoresGzip && !f.reader.kind.viewer
		reading.OutranksTotal = reading.OutranksTotal || slices.Contains(takers, f) && !r.hasGivenUp(f, now)
		for _, file := range l.files {
			p := file.progressOf(f)
			if p.done {
				continue
			}
			if file.hasLeft() && slices.Contains(takers, f) && !file.start.IsZero() {
				reading.OwedFrom = earliest(reading.OwedFrom, file.start, file.modified)
			}
			// The collector that is caught up needs no plain file but the one that it has open.
			isNeeded := slices.Contains(unserved, f) || f == served && (p.isOpen || !file.hasLeft())
			if isNeeded && file.pin != nil && !slices.Contains(reading.Unfinished, file.identity.Inode) {
				reading.Unfinished = append(reading.Unfinished, file.identity.Inode)
			}
			if file.hasLeft() && now.Sub(file.leftAt) > movedOnTime && slices.Contains(unserved, f) {
				reading.LeftToKubelet = true
			}
		}
	}
	return reading
}

// earliest leaves out zero times.
func earliest(times ...time.Time) time.Time {
	return slices.MinFunc(slices.DeleteFunc(times, time.Time.IsZero), time.Time.Compare)
}

// Status is how far one reader is behind in one container's log.
type Status struct {
	Container *tracker.Container
	Reader    string
	// LagBytes counts what it has yet to read, in the log's files and in a catch-up file.
	LagBytes int64
}

// Status returns an entry for each reader of each log, by the reader's name. It reads memory only.
func (r *Readers) Status() (all []Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.logs {
		takers := r.takers(l)
		for _, f := range l.followers {
			status := Status{Container: l.container, Reader: f.reader.name, LagBytes: l.unread(f)}
			if slices.Contains(takers, f) {
				status.LagBytes += l.catchUp.unread
			}
			if f.reader.established || f.reader.kind.viewer {
				all = append(all, status)
			}
		}
		if l.hidden.isEstablished() && len(l.followers) == 0 {
			all = append(all, Status{Container: l.container, Reader: Unknown})
		}
	}
	slices.SortFunc(all, func(a, b Status) int {
		return cmp.Or(strings.Compare(a.Reader, b.Reader), strings.Compare(a.Container.ID, b.Container.ID))
	})
	return all
}

// Unknown names a reader that the agent may not inspect.
const Unknown = "unknown"
