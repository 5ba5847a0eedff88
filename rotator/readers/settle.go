package readers

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/catchup"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// movedOnTime is how long a reader that has opened a later file may still open an earlier one, in the same scan.
const movedOnTime = time.Second

// settle decides what each follower has left unread for good. It returns what is owed, and counts the rest as missed.
func (r *Readers) settle(l *log, dir *logdir.Dir, now time.Time) (owed []catchup.Range) {
	isGone := l.container.State().Phase == tracker.Gone
	for i, file := range l.files {
		if isGone && !file.hasLeft() {
			// While its name is there, the followers can finish it by themselves. It may have gone since the sample.
			_, err := r.node.Logs.Peek(l.container.File)
			file.leftAt = now
			for _, f := range l.followers {
				file.progressOf(f).presumedRead = err == nil
			}
		}
		if file.hasLeft() && !file.closed {
			// Its size counts only from when the runtime has closed it.
			file.closed = dir == nil || !dir.IsWritten(*file.pin)
			file.describe(now)
		}
		for _, f := range l.followers {
			p := file.progressOf(f)
			if d := p.doubt; p.judge(f.reader.kind, now) {
				f.skippedAt = d.process.foundAt
			}
			if file.closed && !p.done && p.doubt == nil && (l.isThroughWith(f, i, now) || isGone && !p.isOpen) {
				p.finish(file.size)
			}
		}
		owed = append(owed, r.resolve(l, dir, file, now)...)
	}
	for _, f := range l.followers {
		r.settleCompressed(l, f, now)
	}
	l.files = slices.DeleteFunc(l.files, func(file *file) bool {
		isPending := slices.ContainsFunc(l.followers, func(f *follower) bool {
			p := file.progressOf(f)
			return !p.done || len(p.skipped) > 0 || l.mayBeUndelivered(f, p, now)
		})
		if !isPending {
			file.release()
			l.unsaved = true
		}
		return !isPending
	})
	return owed
}

// isThroughWith reports whether a follower will read no more of a rotated file.
func (l *log) isThroughWith(f *follower, index int, now time.Time) bool {
	left := l.files[index]
	p := left.progressOf(f)
	switch {
	case p.offset >= left.size:
		return true
	case p.isOpen:
		return false
	case p.presumedRead, left.pin == nil, left.pin.IsUnlinked():
		return true
	case !p.openedAt.IsZero() && p.movedBy.isAlive():
		return true // It has closed the file.
	}
	// Some collectors find a rotated file for as long as it is plain.
	return slices.ContainsFunc(l.files[index+1:], func(later *file) bool {
		next := later.progressOf(f)
		return next.isOpen && now.Sub(next.openedAt) > movedOnTime
	})
}

// resolve takes the skipped parts of a file that all followers are past. Every collector reads a catch-up
// file, so only what all of them lack is owed. Any other part is missed by those that lack it.
func (r *Readers) resolve(l *log, dir *logdir.Dir, file *file, now time.Time) (owed []catchup.Range) {
	takers := r.takers(l)
	horizon := int64(math.MaxInt64)
	for _, f := range takers {
		p := file.progressOf(f)
		switch {
		case p.doubt != nil:
			horizon = min(horizon, p.doubt.From)
		case !p.done && !r.hasGivenUp(f, now):
			horizon = min(horizon, p.offset)
		}
	}
	common := []span{{To: horizon}}
	for _, f := range takers {
		p := file.progressOf(f)
		lacked := p.skipped
		if !p.done {
			lacked = append(slices.Clip(lacked), span{From: p.offset, To: math.MaxInt64})
		}
		common = intersect(common, lacked)
	}
	var decided []span
	for _, f := range takers {
		decided = append(decided, subtract(intersect(common, file.progressOf(f).skipped), decided)...)
	}
	if dir == nil || file.start.IsZero() {
		decided = nil
	}

	for _, f := range l.followers {
		p := file.progressOf(f)
		missed, reason := p.skipped, telemetry.NoCatchUp
		if slices.Contains(takers, f) {
			past := intersect(p.skipped, []span{{To: horizon}})
			missed, reason = subtract(past, decided), telemetry.OtherCollector
			p.skipped = subtract(p.skipped, past)
		} else {
			p.skipped = nil
		}
		if dir == nil {
			reason = telemetry.LogRemoved
		}
		for _, part := range missed {
			r.missInFile(l, f, file.rangeOf(part), reason, now)
		}
	}
	for _, part := range decided {
		added := file.rangeOf(part)
		added.Familiar = part.From < logdir.LongestRecord && slices.ContainsFunc(takers, func(f *follower) bool { return !file.progressOf(f).openedAt.IsZero() })
		owed, l.unsaved = append(owed, added), true
	}
	return owed
}

// missInFile counts lines that a follower will not get. One that reads compressed files may yet find them.
func (r *Readers) missInFile(l *log, f *follower, lines catchup.Range, reason telemetry.MissReason, now time.Time) {
	if f.reader.readsGzip {
		f.compressedUnread = append(f.compressedUnread, lines)
		return
	}
	// Each rotation may cost it lines, and the kubelet makes fewer.
	f.reader.unfitUntil = now.Add(unfitTime)
	r.node.Report.UnreadRotations.Inc()
	r.miss(l, f, lines, reason, now)
}

// settleCompressed decides on the lines that a reader of compressed files has left. It finds
// them by itself, unless it restarts at the end of each file.
func (r *Readers) settleCompressed(l *log, f *follower, now time.Time) {
	isJudged := f.process.isAlive() && now.Sub(f.process.foundAt) >= slowest
	f.compressedUnread = slices.DeleteFunc(f.compressedUnread, func(lines catchup.Range) bool {
		isSkipped := lines.File.Before(f.skippedAt)
		if isSkipped {
			r.miss(l, f, lines, telemetry.NoCatchUp, now)
		}
		return isSkipped || isJudged
	})
}

// takers returns the followers that would read a catch-up file.
func (r *Readers) takers(l *log) []*follower {
	settings := r.node.Settings.Load()
	_, isNumbered := logdir.Attempt(l.container.Live)
	if !settings.CatchUp || settings.ObserveOnly || !isNumbered || l.hidden.isKnown() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(l.followers), func(f *follower) bool { return !f.reader.takesCatchUp() })
}

// hasGivenUp reports whether a follower has been stuck or absent for so long that nothing waits for it any more.
func (r *Readers) hasGivenUp(f *follower, now time.Time) bool {
	wait := r.node.Settings.Load().ReaderWait
	isStuck := !f.stuckSince.IsZero() && now.Sub(f.stuckSince) > wait
	return isStuck || !f.reader.isRunning() && now.Sub(f.reader.lastAlive) > wait
}

func (f *file) rangeOf(part span) catchup.Range {
	r := catchup.Range{File: f.start, From: part.From, To: part.To, Since: f.start, Until: f.modified, Modified: f.modified}
	if f.pin != nil {
		r.Since = cmp.Or(f.pin.TimeAt(part.From), r.Since)
		r.Until = cmp.Or(f.pin.TimeAt(part.To-1), r.Until)
	}
	return r
}

func intersect(a, b []span) (common []span) {
	for _, x := range a {
		for _, y := range b {
			if both := (span{From: max(x.From, y.From), To: min(x.To, y.To)}); both.From < both.To {
				common = append(common, both)
			}
		}
	}
	return common
}

func subtract(from, parts []span) []span {
	for _, part := range parts {
		from = intersect(from, []span{{To: part.From}, {From: part.To, To: math.MaxInt64}})
	}
	return from
}
