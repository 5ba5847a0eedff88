package readers

import (
	"errors"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/catchup"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// A catch-up file is filled this far ahead of its reader, or a tenth of the container's total between these.
	leastWindow, mostWindow = 64 << 10, 8 << 20
	// restAfter is how long a reader may stall before the file that is being copied is closed.
	restAfter = 10 * time.Second
)

// catchUpFile is what the samples need to know of the backlog's file.
type catchUpFile struct {
	// identity is zero while there is none.
	identity logdir.Identity
	// movedAt is when it was made or last read, and unread how much of what is owed its slowest reader has yet to read.
	movedAt time.Time
	unread  int64
}

func (c catchUpFile) isOpen() bool { return c.identity != logdir.Identity{} }

// catchUpProgress is how far one follower is in the catch-up file.
type catchUpProgress struct {
	// process is the one that the file was made for. Any other would read its holes.
	process processID
	opened  bool
	offset  int64
	// ignoredSince is since when the follower has kept up with the live file, and not opened this one.
	ignoredSince time.Time
}

func (l *log) sampleCatchUp(f *follower, seen []sighting, now time.Time) {
	for _, s := range seen {
		if offset := s.copy.offset(); offset > f.catchUp.offset || !f.catchUp.opened {
			f.catchUp.offset, f.catchUp.opened = offset, true
			f.moved, l.catchUp.movedAt = true, now
		}
		f.openAt = now
		s.copy.close()
	}
}

// delivery is what to do about a backlog. The zero value leaves it as it is.
type delivery struct {
	// abandon gives the backlog up, stop removes the catch-up file, and start makes one, with that link.
	abandon, stop, start bool
	link                 string
	// confirm is up to where the catch-up file is delivered, and feed the size to fill it to.
	confirm, feed int64
	// keep holds the files of a run that has ended within reach.
	keep, rest bool
	oldestKept time.Time
}

// outcome is what came of a delivery.
type outcome struct{ delivered, dropped []catchup.Range }

func (r *Readers) planDelivery(l *log, dir *logdir.Dir, now time.Time) delivery {
	if r.node.Settings.Load().ObserveOnly {
		return delivery{}
	}
	state := l.container.State()
	r.noteIgnorers(l, now)
	takers := r.takers(l)
	waiting := slices.DeleteFunc(slices.Clone(takers), func(f *follower) bool { return r.hasGivenUp(f, now) })
	// The files of a removed run count toward no limit, so they are kept only while a collector is expected.
	isRemoved := dir == nil || state.Phase == tracker.Gone && len(waiting) == 0
	if isRemoved || len(takers) == 0 && !l.hidden.isKnown() {
		r.missBacklog(l, takers, telemetry.LogRemoved, now)
		return delivery{abandon: l.owed > 0 || l.catchUp.isOpen() || state.Phase == tracker.Gone}
	}
	isBehind := slices.ContainsFunc(takers, func(f *follower) bool { return l.unread(f) > 0 })
	d := delivery{keep: !state.MayRun() && (l.owed > 0 || isBehind)}
	if !d.keep {
		d.oldestKept = state.History.Oldest
	}

	present := slices.DeleteFunc(slices.Clone(takers), func(f *follower) bool { return !l.isPresent(f, state) })
	isComplete := len(present) > 0 && !slices.ContainsFunc(waiting, func(f *follower) bool { return !slices.Contains(present, f) })
	switch {
	case l.catchUp.isOpen():
		r.planFeed(l, &d, takers, state, now)
	case l.owed > 0 && isComplete:
		r.planStart(l, &d, dir, present, now)
	}
	return d
}

// isPresent reports whether a follower's process runs, and is known to want this log. Its settings may have changed.
func (l *log) isPresent(f *follower, state tracker.State) bool {
	hasNothingToOpen := l.live.Size == 0 || state.Phase == tracker.Gone
	if !f.process.isAlive() && f.reader.isRunning() && hasNothingToOpen {
		f.process = f.reader.processes[len(f.reader.processes)-1]
		f.lastID = f.process.id
	}
	return f.process.isAlive()
}

func (r *Readers) planStart(l *log, d *delivery, dir *logdir.Dir, present []*follower, now time.Time) {
	for _, f := range l.followers {
		f.catchUp = catchUpProgress{}
	}
	for _, f := range present {
		f.catchUp.process = f.process.id
	}
	forFluentd := slices.ContainsFunc(present, func(f *follower) bool { return f.reader.kind.fluentd })
	d.start, d.link = true, r.links.Path(l.container.Owner, l.container.ID, forFluentd)
	if !slices.ContainsFunc(present, func(f *follower) bool { return f.reader.kind.opensEmpty }) {
		d.feed = leastWindow
	}
	l.catchUp.movedAt = now
	r.save(l, dir, now)
}

func (r *Readers) planFeed(l *log, d *delivery, takers []*follower, state tracker.State, now time.Time) {
	written := l.backlog.Written()
	read, allOpened, mayFeed, members := written, true, true, 0
	for _, f := range takers {
		isPresent := l.isPresent(f, state)
		if !isPresent && f.catchUp.process == (processID{}) {
			continue
		}
		members++
		read = min(read, f.catchUp.offset)
		allOpened = allOpened && f.catchUp.opened
		mayFeed = mayFeed && (f.catchUp.opened || !f.reader.kind.opensEmpty)
		d.stop = d.stop || !isPresent || f.catchUp.process != f.process.id
	}
	if members == 0 {
		d.stop = true
		return
	}
	idle := now.Sub(l.catchUp.movedAt)
	d.confirm, d.rest = read-catchup.Buffered, idle > restAfter
	isTooOld := hasAgedOut(l.backlog.Head, state, now)
	if !d.stop && (isTooOld || read == written && idle >= deliveryTime) {
		d.confirm = read
	}
	// It stays for a while, since some collectors take a minute to find the next.
	d.stop = d.stop || isTooOld || l.owed == 0 && (idle > slowestScan || written == 0 || !state.MayRun())
	switch {
	case d.stop || !mayFeed:
	case allOpened:
		// While the owed lines fill the total, there is little room for a second copy of them.
		room := state.Limits.Total() - state.History.Bytes - max(state.Live.Size, state.Limits.MaxSize) - catchup.Overhead
		d.feed = read + min(window(state), max(room, window(state)/4, leastWindow))
	default:
		d.feed = leastWindow
	}
}

// hasAgedOut reports whether the age limit has taken the file that began then, so that no copy of its lines may stay.
func hasAgedOut(start time.Time, state tracker.State, now time.Time) bool {
	isDropped := state.History.Oldest.IsZero() || start.Before(state.History.Oldest)
	return !start.IsZero() && state.Limits.MaxAge > 0 && now.Sub(start) > state.Limits.MaxAge && isDropped
}

func window(state tracker.State) int64 {
	return min(max(state.Limits.Total()/10, leastWindow), mostWindow)
}

// noteIgnorers finds the collectors that take no catch-up file. Only time in which they read the live file counts.
func (r *Readers) noteIgnorers(l *log, now time.Time) {
	for _, f := range r.takers(l) {
		live := l.liveFile()
		keepsUp := live != nil && f.process.isAlive() && live.progressOf(f).offset >= live.earlierSize
		switch {
		case !l.catchUp.isOpen() || f.catchUp.opened || !keepsUp:
			f.catchUp.ignoredSince = time.Time{}
		case f.catchUp.ignoredSince.IsZero():
			f.catchUp.ignoredSince = now
		case now.Sub(f.catchUp.ignoredSince) > max(r.node.Settings.Load().ReaderWait, slowestScan):
			r.node.Report.Log.Warn("a collector does not open catch-up files, so leaving the pace to the kubelet while it lags", "reader", f.reader.name)
			f.reader.ignoresCatchUp, l.unsaved = true, true
		}
	}
	for _, f := range l.followers {
		takes := f.reader.takesCatchUp() && r.node.Settings.Load().CatchUp
		if f.wasOwed && !takes {
			for _, lines := range l.backlog.Owed {
				r.missInFile(l, f, lines, telemetry.NoCatchUp, now)
			}
		}
		f.wasOwed = takes
	}
}

func (r *Readers) missBacklog(l *log, followers []*follower, reason telemetry.MissReason, now time.Time) {
	for _, f := range followers {
		for _, lines := range l.backlog.Owed {
			r.miss(l, f, lines, reason, now)
		}
	}
}

// deliver works on the disk, and so runs without the lock.
func (r *Readers) deliver(l *log, dir *logdir.Dir, d delivery) (result outcome, failures error) {
	b := l.backlog
	if d.abandon {
		return result, b.Abandon(dir)
	}
	if dir == nil {
		return result, nil
	}
	if d.keep {
		failures = b.Keep(dir)
	} else {
		b.Release()
	}
	var err error
	if d.confirm > 0 {
		result.delivered, err = b.Confirm(dir, d.confirm)
		failures = errors.Join(failures, err)
	}
	if d.stop {
		return result, errors.Join(failures, b.Stop(dir))
	}
	result.dropped, err = b.DropBefore(dir, d.oldestKept)
	failures = errors.Join(failures, err)
	if d.start && len(b.Owed) > 0 {
		failures = errors.Join(failures, b.Start(dir, d.link))
	}
	if d.rest {
		b.Rest()
	}
	lost, err := b.Feed(dir, d.feed)
	result.dropped = append(result.dropped, lost...)
	return result, errors.Join(failures, err)
}

// account counts what a delivery has delivered and lost.
func (r *Readers) account(l *log, result outcome, now time.Time) {
	read := l.backlog.Written()
	for _, f := range r.takers(l) {
		for _, lines := range result.dropped {
			r.node.Report.UnreadRotations.Inc()
			r.miss(l, f, lines, telemetry.Dropped, now)
		}
		for _, lines := range result.delivered {
			if f.catchUp.opened {
				r.node.Report.CaughtUp(f.reader.name, lines.Size())
			} else {
				r.miss(l, f, lines, telemetry.OtherCollector, now)
			}
		}
		if f.catchUp.process != (processID{}) {
			read = min(read, f.catchUp.offset)
		}
	}
	l.owed, l.owedFrom = l.backlog.Bytes(), l.backlog.NeededFrom()
	l.catchUp.identity = l.backlog.Identity()
	l.catchUp.unread = l.owed - max(read-l.backlog.Delivered, 0)
}
