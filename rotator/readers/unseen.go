package readers

import (
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/catchup"
)

// unseenEnd says what to believe of a follower that has closed a rotated file at an offset that no agent saw.
type unseenEnd int

const (
	// mayHaveSkipped leaves it owed all from its last known offset.
	mayHaveSkipped unseenEnd = iota
	// readUntilAccess takes the file's access time for that of its last read. A collector reads to the end before it closes.
	readUntilAccess
	// readAll does so too, and without a usable access time presumes that nothing was written after that read.
	readAll
)

// estimateEnd moves the offset to where the follower is believed to have closed the file.
// isCautious takes only what it surely read, as where a held descriptor may have been its last.
func (p *progress) estimateEnd(who kind, file *file, belief unseenEnd, isCautious bool) {
	if belief == mayHaveSkipped {
		return
	}
	var size logdir.SizeRange
	if file.pin != nil {
		size = file.pin.SizeAtLastRead()
	}
	end := size.Likely
	switch {
	case isCautious:
		end = size.Least
	case who.wakesOnWrite:
		end = size.Most // A write so near the read is the one that caused it.
	}
	// An access time that lacks the reads which were seen is not this follower's.
	if size.Most > 0 && size.Most+catchup.Buffered >= p.offset {
		p.offset = max(p.offset, end)
	} else if belief == readAll {
		p.presumedRead = true
	}
}

// beliefBetweenSamples returns what it means if a collector has answered a rotation while the agent held no current copy.
func (l *log) beliefBetweenSamples(file *file) unseenEnd {
	if l.hasBegunRotating(file) {
		return readUntilAccess // Its offset is from just before, and a slow reopen may have come after its last read.
	}
	return readAll
}

// noteUnopened prepares wasReadUnseen, if the agent is rotating a file that a collector which polls has yet to open.
func (l *log) noteUnopened(f *follower, file *file) {
	p := file.progressOf(f)
	isRotating := !file.hasLeft() && file.size > 0 && l.hasBegunRotating(file)
	if isRotating && p.openedAt.IsZero() && p.readAtRotation == 0 && f.reader.reopens && f.process.isAlive() {
		p.readAtRotation = bytesRead(f.process.proc)
	}
}

// wasReadUnseen reports whether a collector has opened a file, read it and closed it between the samples around its rotation.
// The access time does not tell whose read it was, so no other reader may be known, and the collector must have read that much.
func (l *log) wasReadUnseen(f *follower, file *file, now time.Time) bool {
	p := file.progressOf(f)
	if !file.leftAt.Equal(now) || !p.openedAt.IsZero() || p.readAtRotation == 0 || len(l.followers) > 1 || !f.process.isAlive() {
		return false
	}
	hasReadEnough := bytesRead(f.process.proc)-p.readAtRotation >= file.pin.SizeAtLastRead().Least
	return hasReadEnough && file.pin.Accessed().After(l.rotatingAt)
}

// noteNumber finds a collector that opens a file anew for each read. It closes the old descriptor last, so the number changes.
func (p *progress) noteNumber(f *follower, seen []sighting) {
	last := p.number
	p.number = 0
	if len(seen) == 1 {
		p.number = seen[0].number
	}
	if last != 0 && p.number != 0 && p.number != last && seen[0].process == f.process {
		f.reader.reopens = true
	}
}

// takeLastOffset reads the held copies and releases them. It reports whether they can have followed the reader to this point.
func (p *progress) takeLastOffset(f *follower, seen []sighting, now time.Time) (offset int64, isCurrent bool) {
	defer p.releaseCopies()
	var newest int64
	for _, s := range seen {
		newest = max(newest, s.copy.offset())
	}
	// The copies are read after the listing, so those that it lacks have their final offsets.
	for _, held := range p.copies {
		offset = max(offset, held.offset())
	}
	isHeld := len(p.copies) > 0
	f.reader.reopens = f.reader.reopens || isHeld && offset < newest
	// After a longer pause, another descriptor may have come and gone.
	isNewest := offset > p.offset && now.Sub(p.sampledAt) < pollInterval
	p.sampledAt = now
	return offset, isHeld && (isNewest || !f.reader.reopens)
}
