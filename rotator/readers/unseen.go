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
	if isOwnRotation := !l.rotatingAt.Before(file.liveAt); isOwnRotation {
		return readUntilAccess // Its offset is from just before, and a slow reopen may have come after its last read.
	}
	return readAll
}

// wasReadUnseen reports whether a collector that polls has first opened a file, read it and closed it, all while the agent was stalled in its rotation.
// The access time does not tell whose read it was, so no other reader may be known, and the collector must have been moving.
func (l *log) wasReadUnseen(f *follower, file *file, now time.Time) bool {
	p := file.progressOf(f)
	if !file.leftAt.Equal(now) || !p.openedAt.IsZero() || !f.reader.reopens || len(l.followers) > 1 {
		return false
	}
	isOwnRotation := !l.rotatingAt.Before(file.liveAt)
	wasStalled := time.Since(p.sampledAt) >= pollInterval // This sample too may have been held up.
	wasStuck := !f.stuckSince.IsZero() && p.sampledAt.Sub(f.stuckSince) > deliveryTime
	return isOwnRotation && wasStalled && !wasStuck && file.pin != nil && file.pin.Accessed().After(p.sampledAt)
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
