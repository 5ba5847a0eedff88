package readers

import (
	"cmp"
	"slices"
	"time"

	"github.com/sweepd/sweepd/rotator/catchup"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// deliveryTime is how long a collector is taken to hold lines that it has read.
	deliveryTime = time.Second
	// quickOpen is how soon a reader that follows the rename has the new file open.
	quickOpen = 700 * time.Millisecond
	// unfitTime is how long a reader that has missed lines is expected to miss more.
	unfitTime = 10 * time.Minute
)

// sample reads the offsets of all known readers in a log.
func (r *Readers) sample(l *log, when occasion, now time.Time) {
	r.renewLive(l, now)
	r.checkProcesses(now)
	isOpen := r.renewListings(l, when, now)
	if !isOpen && len(l.followers) == 0 {
		return
	}
	r.trackLive(l, now)
	for _, reader := range r.readers {
		r.sampleReader(l, reader, now)
	}
	// After the offsets, so that no follower is ahead of its file.
	for _, f := range l.files {
		if r.describe(l, f, now); f.start.After(l.newestStart) {
			l.newestStart = f.start
		}
	}
	for _, f := range l.followers {
		l.noteLag(f, now)
	}
	if len(l.followers) == 0 {
		l.releaseFiles()
	}
}

// trackLive follows a change of the file that has the live name.
func (r *Readers) trackLive(l *log, now time.Time) {
	last := l.liveFile()
	if last != nil && last.identity.Inode == l.live.Inode || last == nil && l.container.State().Phase == tracker.Gone {
		return
	}
	if last != nil {
		last.leftAt, l.unsaved = now, true
	}
	if at := slices.IndexFunc(l.files, func(f *file) bool { return f.pin != nil && f.identity.Inode == l.live.Inode }); at >= 0 {
		// The runtime refused to reopen, and the file was put back.
		back := l.files[at]
		back.leftAt, back.closed = time.Time{}, false
		l.files = append(slices.Delete(l.files, at, at+1), back)
		return
	}
	dir, err := r.node.Logs.Open(l.container.Dir)
	if err != nil {
		return
	}
	defer dir.Close()
	live := l.live
	live.Name = l.container.Live
	if pin, err := dir.Pin(live); err == nil {
		l.files = append(l.files, &file{pin: &pin, identity: pin.Identity(), followsRotation: len(l.followers) > 0})
		r.describe(l, l.liveFile(), now)
	}
}

func (f *file) describe(now time.Time) {
	if f.pin == nil {
		return
	}
	found, err := f.pin.Describe()
	if err != nil {
		return
	}
	f.earlierSize, f.size, f.modified = f.size, found.Size, found.Modified
	if f.size > 0 && f.start.IsZero() {
		f.start = f.pin.Start()
	}
	if f.size > 0 && f.liveAt.IsZero() {
		f.liveAt = now
	}
}

func (r *Readers) sampleReader(l *log, reader *reader, now time.Time) {
	seen := r.copyDescriptors(l, reader, now)
	f := l.followerOf(reader)
	if f == nil && len(seen) > 0 {
		f = &follower{reader: reader, isNew: true, firstFile: cmp.Or(l.files[0].start, now)}
		l.followers, l.unsaved, l.readByStranger = append(l.followers, f), true, false
		reader.following++
	}
	if f == nil {
		return
	}
	if f.process != nil && f.process.exited {
		l.rewind(f)
	}
	f.attached = false
	for _, file := range l.files {
		r.sampleFile(l, f, file, seen[file.identity], now)
		delete(seen, file.identity)
	}
	l.sampleCatchUp(f, seen[l.catchUp.identity], now)
	// One that scans stays on a rotated file for seconds.
	isReading := f.wasAttached && f.openAt.Equal(now) && f.process.isAlive()
	if isReading && !reader.established && now.Sub(f.process.foundAt) >= establishedAfter {
		r.establish(reader)
	}
}

func (r *Readers) sampleFile(l *log, f *follower, file *file, seen []sighting, now time.Time) {
	p := file.progressOf(f)
	wasHeld, wasReadUnseen := len(p.copies) > 0, l.wasReadUnseen(f, file, now)
	p.noteNumber(f, seen)
	offset, isCurrent := p.takeLastOffset(f, seen, now)
	l.advance(f, file, f.process, offset, now)
	if p.isOpen && !p.isOpenRotated && !isCurrent && !f.reader.kind.viewer {
		p.ifClosed = l.beliefBetweenSamples(file)
	}
	if wasReadUnseen {
		p.ifClosed = readUntilAccess
	}
	if len(seen) == 0 && file.hasLeft() && !p.done && f.process.isAlive() {
		p.estimateEnd(f.reader.kind, file, p.ifClosed, wasHeld || wasReadUnseen)
	}
	p.isOpen, p.ifClosed = len(seen) > 0, mayHaveSkipped
	p.isOpenRotated = p.isOpen && file.hasLeft()
	if p.isOpen && p.openedAt.IsZero() {
		p.openedAt = now
		if file.followsRotation && !file.hasLeft() && f.process.isAlive() {
			f.reader.quick = file.liveAt.IsZero() || now.Sub(file.liveAt) < quickOpen
		}
	}
	l.noteUnopened(f, file)
	slowest := int64(-1)
	for _, s := range seen {
		at := s.copy.offset()
		if at > 0 && s.process.restarted && file.start.IsZero() {
			r.describe(l, file, now) // Its start tells whether the process may have skipped lines.
		}
		f.process, f.lastID, f.openAt = s.process, s.process.id, now
		l.advance(f, file, s.process, at, now)
		if slowest < 0 || at < slowest {
			slowest = at
		}
		isRecent := now.Sub(p.movedAt) < settlingTime || now.Sub(p.openedAt) < settlingTime
		isMoving := f.reader.established && !f.reader.kind.viewer && isRecent
		if !p.done && (isMoving || file.hasLeft() || l.mayRotateSoon(r.node.Settings.Load(), now)) {
			p.copies = append(p.copies, s.copy)
		} else {
			s.copy.close()
		}
	}
	// The kubelet has a descriptor for each `kubectl logs`, and the slowest counts.
	if f.reader.kind.viewer && p.isOpen && !p.done {
		p.offset = slowest
	}
	if p.isOpen && !file.hasLeft() {
		f.attached, f.wasAttached = true, true
	}
	if p.isOpen {
		f.lastOffset = p.offset // The files come in order, so the newest counts.
	}
	if p.offset >= file.size && now.Sub(p.movedAt) >= deliveryTime {
		p.safeOffset = p.offset
	}
}

// advance takes in an offset that one of a follower's processes has in a file.
func (l *log) advance(f *follower, file *file, by *process, offset int64, now time.Time) {
	p := file.progressOf(f)
	if offset <= p.offset {
		return
	}
	if p.movedBy != by {
		l.noteFirstMove(f, file, by, offset, now)
		p.movedBy = by
	}
	p.safeOffset = max(p.offset, offset-catchup.Buffered)
	p.offset, p.movedAt, f.moved = offset, now, true
}

// mayRotateSoon reports whether the agent or the kubelet may rotate the live file before the next sample.
func (l *log) mayRotateSoon(settings *tracker.Settings, now time.Time) bool {
	state := l.container.State()
	isLarge := settings.KubeletMaxSize > 0 && l.live.Size >= settings.KubeletMaxSize || l.live.Size >= state.Limits.MaxSize
	return state.MayRun() && (isLarge || state.Phase == tracker.Rotating || now.Sub(l.rotatingAt) < settlingTime && l.hasBegunRotating(l.liveFile()))
}

// rewind takes in that a follower's process has ended, perhaps with lines that it had read and not delivered.
func (l *log) rewind(f *follower) {
	for _, file := range l.files {
		p := file.progressOf(f)
		for _, held := range p.copies {
			l.advance(f, file, f.process, held.offset(), time.Now())
		}
		p.releaseCopies()
		if p.isOpen {
			f.lastOffset = p.offset
		}
		p.isOpen = false
		if l.mayBeUndelivered(f, p, time.Now()) {
			p.skipped = append(p.skipped, span{From: p.safeOffset, To: p.offset})
		}
		if p.movedBy == f.process && !p.done {
			p.offset = max(p.safeOffset, 0)
		}
	}
	f.process, l.unsaved = nil, true
}

// mayBeUndelivered reports whether a log's only collector has just read a file's end, which it would drop if it were stopped now.
func (l *log) mayBeUndelivered(f *follower, p *progress, now time.Time) bool {
	isRecent := p.done && !p.presumedRead && p.safeOffset < p.offset && now.Sub(p.movedAt) < deliveryTime/2
	return isRecent && len(l.followers) == 1 && f.reader.takesCatchUp() && f.process != nil && p.movedBy == f.process
}

// noteLag keeps the times from which a follower counts as lagging, and as given up.
func (l *log) noteLag(f *follower, now time.Time) {
	hasCaughtUp := !slices.ContainsFunc(l.files, func(file *file) bool { return file.progressOf(f).offset < file.earlierSize })
	isOwed := l.owed > 0 && f.reader.takesCatchUp()
	switch {
	case hasCaughtUp && !isOwed:
		f.behindSince = time.Time{}
	case f.behindSince.IsZero():
		f.behindSince, l.unsaved = now, l.unsaved || !f.attached
	}
	switch {
	case f.moved || f.behindSince.IsZero():
		f.stuckSince = time.Time{}
	case f.stuckSince.IsZero():
		f.stuckSince = now
	}
	f.moved = false
	if float64(l.unread(f)) > max(l.container.State().Live.HighRate(now)*viewerLag.Seconds(), catchup.Buffered) {
		f.farBehindAt = now
	}
}
