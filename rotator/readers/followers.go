package readers

import (
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/catchup"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

const listingTries = 5

// owedSince returns from when on a collector that only now opens a log is owed its lines.
func (l *log) owedSince(reader *reader, now time.Time) time.Time {
	return slices.MaxFunc([]time.Time{l.unreadSince, reader.since, now.Add(-absenceLimit)}, time.Time.Compare)
}

// addEarlierFiles owes a new follower the files that were rotated before it found the log.
func (r *Readers) addEarlierFiles(l *log, dir *logdir.Dir, now time.Time) {
	for _, f := range l.followers {
		if !f.isNew || !f.reader.established && !f.reader.kind.viewer {
			continue
		}
		f.isNew, l.unsaved = false, true
		since := l.owedSince(f.reader, now)
		if f.reader.kind.viewer {
			since = now
		}
		for _, file := range l.files {
			if p := file.progressOf(f); file.hasLeft() && p.openedAt.IsZero() && !file.start.After(since) {
				p.presumedRead = true
			}
		}
		if dir == nil || f.reader.kind.viewer || len(l.files) == 0 {
			continue
		}
		earlier := listRotated(dir, l.container.Live, since, now)
		earlier = slices.DeleteFunc(earlier, func(file *file) bool {
			if !file.start.Before(f.firstFile) || slices.ContainsFunc(l.files, file.isSame) || l.backlog.Owes(file.start) {
				file.release()
				return true
			}
			return false
		})
		for _, file := range earlier {
			for _, other := range l.followers {
				file.progressOf(other).presumedRead = other != f
			}
		}
		l.files = append(earlier, l.files...)
	}
}

// testForGzip finds the collectors that leave compressed files alone. Until then none is joined or trimmed.
func (l *log) testForGzip(dir *logdir.Dir, now time.Time) {
	for _, f := range l.followers {
		// OpenTelemetry keeps no empty file open.
		isReading := (f.attached || l.live.Size == 0) && f.stuckSince.IsZero()
		if !l.awaitsGzipTest(f) || !isReading || dir == nil {
			continue
		}
		run, _ := dir.Run(l.container.Live) // The next look tries again.
		f.reader.ignoresGzip = slices.ContainsFunc(run.Rotated, func(s logdir.Segment) bool {
			return s.Gzip != nil && now.Sub(s.Gzip.Changed) > settlingTime
		})
	}
}

func (l *log) awaitsGzipTest(f *follower) bool {
	isUndecided := f.reader.established && !f.reader.ignoresGzip && !f.reader.readsGzip
	return isUndecided && f.process.isAlive() && l.container.State().History.Bytes > 0
}

func (f *file) isSame(other *file) bool { return f.start.Equal(other.start) }

// listRotated returns the rotations of a run that began at since or later, oldest first. The caller releases them.
func listRotated(dir *logdir.Dir, live string, since, now time.Time) (files []*file) {
	pins, err := dir.PinRun(live)
	for tries := 1; err != nil && tries < listingTries; tries++ {
		pins, err = dir.PinRun(live) // A file was being renamed, compressed or joined.
	}
	for _, pin := range pins {
		var pieces []logdir.Piece
		if pin.File.Name != live && !pin.File.Modified.Before(since.Add(-time.Second)) {
			pieces, _ = pin.Rotations() // What cannot be read cannot be caught up.
		}
		isUsed := false
		for _, piece := range pieces {
			size, err := piece.PlainSize()
			if err != nil || piece.Start.Before(since) || piece.Start.IsZero() {
				continue
			}
			found := &file{start: piece.Start, size: size, earlierSize: size, modified: pin.File.Modified, liveAt: now, leftAt: now, closed: true}
			if !logdir.IsGzip(pin.File.Name) {
				found.pin, found.identity, found.closed, isUsed = &pin, pin.Identity(), false, true
			}
			files = append(files, found)
		}
		if !isUsed {
			pin.Release()
		}
	}
	return files
}

// dismissFollowers forgets those that will not come back.
func (r *Readers) dismissFollowers(l *log, now time.Time) {
	l.hidden.expire(r.node.Settings.Load().ReaderWait, now)
	if !r.isBlind() {
		l.hidden = hiddenReader{}
	}
	for _, f := range slices.Clone(l.followers) {
		switch {
		case f.reader.hasExpired(now) || !f.behindSince.IsZero() && now.Sub(f.openAt) > absenceLimit:
			r.missAll(l, f, telemetry.ReaderGone, now)
		case !r.hasFinished(l, f, now):
			continue
		}
		r.node.Report.Log.Debug("a reader has left", l.container.Attr(), "reader", f.reader.name)
		for _, file := range l.files {
			file.progressOf(f).releaseCopies()
			delete(file.progress, f)
		}
		l.followers = slices.DeleteFunc(l.followers, func(other *follower) bool { return other == f })
		l.unsaved = true
		f.reader.following--
		r.setWatch(l)
		if !f.reader.kind.viewer {
			l.unreadSince = now
		}
	}
	if len(l.followers) == 0 {
		l.releaseFiles()
	}
}

// hasFinished reports whether a follower has stopped reading by its own choice, and so misses nothing.
func (r *Readers) hasFinished(l *log, f *follower, now time.Time) bool {
	if slices.ContainsFunc(l.files, func(file *file) bool { return file.progressOf(f).isOpen }) {
		return false
	}
	if !f.reader.kind.viewer && f.reader.established {
		p := f.process
		return p.isAlive() && !p.emptySince.IsZero() && !f.stuckSince.IsZero() && now.Sub(f.stuckSince) > max(r.node.Settings.Load().ReaderWait, slowestScan)
	}
	// Between a rotated file and the next one, it has none open for a moment.
	live := l.liveFile()
	hasClosedLive := live != nil && !live.progressOf(f).openedAt.IsZero()
	patience := settlingTime
	if f.process.isAlive() && len(f.process.logs[l.container.Dir]) > 0 {
		patience = kubeletTurn // It is at the end of the old file, and may be waiting for its client to take those lines.
	}
	return hasClosedLive || !f.reader.isRunning() || now.Sub(f.openAt) > patience
}

// missAll counts all that a follower lacks as missed.
func (r *Readers) missAll(l *log, f *follower, reason telemetry.MissReason, now time.Time) {
	var lacked []catchup.Range
	if f.reader.takesCatchUp() {
		lacked = slices.Clone(l.backlog.Owed)
	}
	for _, file := range l.files {
		if p := file.progressOf(f); p.offset < file.size {
			lacked = append(lacked, file.rangeOf(span{From: p.offset, To: file.size}))
		}
	}
	for _, lines := range lacked {
		r.miss(l, f, lines, reason, now)
	}
}
