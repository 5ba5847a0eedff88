package readers

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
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

// sighting is a descriptor that a process has of one of a log's files.
type sighting struct {
	process *process
	copy    descriptor
}

// sample reads the offsets of all known readers in a log. A listing of their descriptors may be maxAge old.
func (r *Readers) sample(l *log, maxAge time.Duration, now time.Time) {
	if live, _ := r.node.Logs.Peek(l.container.File); live != l.live { // An absent file is zero.
		r.noteLive(l, live, now)
	}
	isUnsettled := len(l.files) > 1 || l.liveFile() != nil && l.liveFile().identity.Inode != l.live.Inode
	r.checkProcesses(now)
	isOpen := false
	for _, reader := range r.readers {
		for _, p := range reader.processes {
			// Around a rotation, only a process that reads this log needs a listing of its own.
			if isUnsettled && l.isReadBy(p) {
				p.list(0, now)
			} else {
				p.list(maxAge, now)
			}
			isOpen = isOpen || len(p.logs[l.container.Dir]) > 0
		}
	}
	if !isOpen && len(l.followers) == 0 {
		return
	}
	r.trackLive(l, now)
	for _, reader := range r.readers {
		r.sampleReader(l, reader, now)
	}
	// After the offsets, so that no follower is ahead of its file.
	for _, f := range l.files {
		if f.describe(now); f.start.After(l.newestStart) {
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

// isReadBy is true for a process that has one of the log's files open, or was the last to.
func (l *log) isReadBy(p *process) bool {
	mayBeIts := func(f *follower) bool { return f.process == nil || f.process == p }
	return len(p.logs[l.container.Dir]) > 0 || slices.ContainsFunc(l.followers, mayBeIts)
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
		l.files[len(l.files)-1].describe(now)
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
	if f.attached && !reader.established && now.Sub(f.process.foundAt) >= establishedAfter {
		r.establish(reader)
	}
}

// copyDescriptors copies a reader's descriptors of a log's files. The caller closes them.
func (r *Readers) copyDescriptors(l *log, reader *reader, now time.Time) map[logdir.Identity][]sighting {
	seen := map[logdir.Identity][]sighting{}
	for _, p := range reader.processes {
		for _, open := range p.logs[l.container.Dir] {
			copied, err := copyDescriptor(p.pidfd, open.fd)
			if err != nil {
				continue // It was closed since the listing.
			}
			identity := copied.identity()
			if l.followerOf(reader) != nil {
				l.recognise(copied, identity)
			}
			isTracked := slices.ContainsFunc(l.files, func(f *file) bool { return f.identity == identity && !l.cameLate(reader, f, now) })
			if isTracked || identity == l.catchUp.identity && l.followerOf(reader) != nil {
				seen[identity] = append(seen[identity], sighting{process: p, copy: copied})
				continue
			}
			copied.close()
			if logdir.IsGzip(open.name) && strings.HasPrefix(open.name, l.container.Live) && reader.established && !reader.readsGzip {
				file, err := r.node.Logs.Peek(l.container.Dir + "/" + open.name)
				reader.readsGzip = err == nil && file.Inode == identity.Inode
			}
		}
	}
	return seen
}

// cameLate reports whether a viewer has opened a file long after its rotation. That is the kubelet compressing it, and no `kubectl logs`.
func (l *log) cameLate(reader *reader, file *file, now time.Time) bool {
	if !reader.kind.viewer || !file.hasLeft() || now.Sub(file.leftAt) < settlingTime {
		return false
	}
	f := l.followerOf(reader)
	return f == nil || file.progressOf(f).openedAt.IsZero()
}

// recognise finds a file that was compressed before the agent started, and that a collector still has open.
func (l *log) recognise(copied descriptor, identity logdir.Identity) {
	for _, f := range l.files {
		if f.identity == (logdir.Identity{}) && identity != l.catchUp.identity && logdir.StartOfPlain(io.NewSectionReader(copied, 0, f.size)).Equal(f.start) {
			f.identity = identity
		}
	}
}

func (r *Readers) sampleFile(l *log, f *follower, file *file, seen []sighting, now time.Time) {
	p := file.progressOf(f)
	offset, isCurrent := p.takeLastOffset(f, seen)
	p.advance(f, offset, now)
	if p.isOpen && !p.isOpenRotated && !isCurrent && !f.reader.kind.viewer {
		p.ifClosed = l.beliefBetweenSamples(file)
	}
	if len(seen) == 0 && file.hasLeft() && !p.done && f.process.isAlive() {
		p.estimateEnd(f.reader.kind, file, p.ifClosed)
	}
	p.isOpen, p.ifClosed = len(seen) > 0, mayHaveSkipped
	p.isOpenRotated = p.isOpen && file.hasLeft()
	if p.isOpen && p.openedAt.IsZero() {
		p.openedAt = now
		if file.followsRotation && !file.hasLeft() && f.process.isAlive() {
			f.reader.quick = file.liveAt.IsZero() || now.Sub(file.liveAt) < quickOpen
		}
	}
	slowest := int64(-1)
	for _, s := range seen {
		at := s.copy.offset()
		f.process, f.lastID, f.openAt = s.process, s.process.id, now
		if at > p.offset && p.movedBy != s.process {
			l.noteFirstMove(f, file, s.process, at, now)
			p.movedBy = s.process
		}
		p.advance(f, at, now)
		if slowest < 0 || at < slowest {
			slowest = at
		}
		isMoving := f.reader.established && !f.reader.kind.viewer && now.Sub(p.movedAt) < settlingTime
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
		f.attached, f.lastOffset = true, p.offset
	}
	if p.offset >= file.size && now.Sub(p.movedAt) >= deliveryTime {
		p.safeOffset = p.offset
	}
}

func (p *progress) advance(f *follower, offset int64, now time.Time) {
	if offset > p.offset {
		p.safeOffset = max(p.offset, offset-catchup.Buffered)
		p.offset, p.movedAt, f.moved = offset, now, true
	}
}

// mayRotateSoon reports whether the agent or the kubelet may rotate the live file before the next sample.
func (l *log) mayRotateSoon(settings *tracker.Settings, now time.Time) bool {
	state := l.container.State()
	isLarge := settings.KubeletMaxSize > 0 && l.live.Size >= settings.KubeletMaxSize || l.live.Size >= state.Limits.MaxSize
	return state.MayRun() && (isLarge || state.Phase == tracker.Rotating || now.Sub(l.rotatingAt) < settlingTime && !l.rotatingAt.Before(l.liveFile().liveAt))
}

// rewind takes in that a follower's process has ended, perhaps with lines that it had read and not delivered.
func (l *log) rewind(f *follower) {
	for _, file := range l.files {
		p := file.progressOf(f)
		for _, held := range p.copies {
			p.advance(f, held.offset(), time.Now())
		}
		p.releaseCopies()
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
}
