package upload

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/index"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/logstore/record"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

const (
	// largestSpool takes 30 s of 24 MiB/s with room to spare. A batch of smallestSpool is kept in memory.
	largestSpool  = 256 << 20
	smallestSpool = 2 << 20
	// evictionPercent is the free share of a disk below which a kubelet evicts pods, by default.
	evictionPercent = 10
	// maxPacks bounds a batch's descriptors, whatever age limits the pods ask for.
	maxPacks = 64
)

// builders are freed while the node logs little.
var builders = sync.Pool{New: func() any { return new(index.Builder) }}

// batch is the packs of one flush. Runs move on only once all are sent, so their order does not matter.
type batch struct {
	packs map[class]*pack
	limit int64

	// notedAt is when the progress file was last told what is unsent.
	sealedAt, notedAt time.Time
	// complete is true if it has all that was written by sealedAt.
	complete bool
	// sent gives the result of sending, and cancel ends that. sent is nil unless it is under way.
	sent   chan error
	cancel context.CancelFunc
}

// class is what the lines of one pack share.
type class struct {
	keep bucket.Keep
	// heldUntil is in Unix seconds.
	heldUntil int64
	// old keeps lines that are near their age limit from staying as long as new ones.
	old bool
}

type pack struct {
	writer         *bucket.Writer
	lines, filters *spool
	// records are taken early, since a deleted pod's is soon forgotten.
	records map[cri.Pod]podinfo.Pod
	newest  time.Time
}

func (l *loop) newBatch() *batch {
	limit := l.spoolLimit
	if budget := l.settings.NodeMaxSize; budget > 0 {
		limit = min(limit, budget/16)
	}
	size, free, _ := l.node.Logs.Space() // Without an answer, there is no room.
	floor := max(l.settings.NodeMinFree.Of(size), l.settings.Eviction.Bytes.Of(size), size*evictionPercent/100)
	return &batch{packs: map[class]*pack{}, limit: max(min(limit, (free-floor)/4), smallestSpool)}
}

func (b *batch) size() (size int64) {
	for _, p := range b.packs {
		size += p.writer.Size()
	}
	return size
}

func (b *batch) isFull() bool { return b.lacksRoom(false) }

// lacksRoom keeps a quarter more for tails, so that a flood crowds out neither a quiet container nor one whose files are about to go.
func (b *batch) lacksRoom(forTail bool) bool {
	for _, p := range b.packs {
		if p.writer.IsFull() {
			return true
		}
	}
	limit := b.limit
	if forTail {
		limit += limit / 4
	}
	return b.size() >= limit || len(b.packs) >= maxPacks
}

// packForNews returns the pack for a run's end, or for its pod's record.
func (l *loop) packForNews(r *run) (*pack, error) {
	if l.open.lacksRoom(true) {
		return nil, errNoRoom
	}
	now := time.Now()
	p, err := l.packFor(r, now)
	if err == nil {
		p.newest = now
	}
	return p, err
}

// packFor returns the pack for lines of a run that begin at a time.
func (l *loop) packFor(r *run, first time.Time) (*pack, error) {
	age := (l.maxAge(r, first) + time.Second - 1).Truncate(time.Second)
	c := class{keep: bucket.Keep{Age: age, Hold: r.isHold()}, old: age > 0 && time.Since(first) > age/2}
	if r.isHold() {
		// The containers of a pod are held moments apart.
		c.heldUntil = r.archived.Until.Truncate(time.Minute).Add(time.Minute).Unix()
	}
	p := l.open.packs[c]
	if p == nil {
		lines, linesErr := l.newSpool()
		filters, filtersErr := l.newSpool()
		if err := errors.Join(linesErr, filtersErr); err != nil {
			lines.close()
			filters.close()
			return nil, spoolError{err}
		}
		p = &pack{writer: bucket.NewWriter(lines, filters), lines: lines, filters: filters, records: map[cri.Pod]podinfo.Pod{}}
		l.open.packs[c] = p
	}
	if pod, known := l.cluster.Record(r.Container.Pod); known {
		p.records[r.Container.Pod] = pod
	}
	return p, nil
}

// add puts records into a pack, unless they are past their age limit.
func (l *loop) add(r *run, at bucket.Place, records []byte) error {
	first, isRecord := record.Start(records)
	if !isRecord {
		first = time.Unix(0, at.File)
	}
	if age := l.maxAge(r, first); age > 0 && time.Since(first) > age {
		skipped := bytesBefore(records, time.Now().Add(-age))
		records, at.Offset = records[skipped:], at.Offset+int64(skipped)
		r.packed.Gap = r.packed.Gap || skipped > 0
	}
	if len(records) == 0 {
		return nil
	}
	p, err := l.packFor(r, first)
	if err != nil {
		return err
	}
	words := builders.Get().(*index.Builder)
	defer builders.Put(words)
	chunk := bucket.Chunk{Records: records, Place: at, After: r.packed.After, Gap: r.packed.Gap, Filter: words.Filter(records)}
	member, err := p.writer.Add(r.RunID, chunk, level(l.settings))
	if err != nil {
		return spoolError{err}
	}
	if member.Last.After(p.newest) {
		p.newest = member.Last
	}
	if !r.isHold() {
		l.deflated.add(r.Container.Dir(), level(l.settings), p.lines, member, records)
	}
	r.packed.After, r.packed.Gap, r.packed.Last = member.End(), false, member.Last
	r.inOpen = sum(r.inOpen, sizes{at.File: member.Length})
	r.recordChanged = false
	return nil
}

// bytesBefore returns the size of the leading records that are older than a time.
func bytesBefore(records []byte, limit time.Time) (size int) {
	for line := range bytes.Lines(records) {
		if at, isRecord := record.Start(line); isRecord && !at.Before(limit) {
			break
		}
		size += len(line)
	}
	return size
}

// seal finishes the open batch, and opens the next.
func (l *loop) seal(now time.Time, complete bool) error {
	for _, p := range l.open.packs {
		describe := func(pod cri.Pod) podinfo.Pod {
			if current, known := l.cluster.Record(pod); known {
				return current
			}
			return p.records[pod]
		}
		if _, err := p.writer.Finish(l.cluster.Node, now, describe); err != nil {
			return err
		}
		p.filters.close()
	}
	l.sealed, l.open = l.open, l.newBatch()
	l.sealed.sealedAt, l.sealed.notedAt, l.sealed.complete = now, now, complete
	for _, r := range l.runs {
		r.sealed, r.inSealed, r.inOpen = r.packed, r.inOpen, nil
	}
	return nil
}

func (p *pack) content() *io.SectionReader { return io.NewSectionReader(p.lines, 0, p.writer.Size()) }

// until returns when a pack with a hold or an age limit is to go, or zero.
func (c class) until(newest time.Time) (until time.Time) {
	if c.keep.Hold {
		until = time.Unix(c.heldUntil, 0)
	}
	if now := time.Now(); newest.After(now) {
		newest = now // A time in the future must not escape the limit.
	}
	if tooOld := newest.Add(c.keep.Age + time.Second); c.keep.Age > 0 && (until.IsZero() || tooOld.Before(until)) {
		return tooOld
	}
	return until
}

// failSpool packs the open batch again, in memory. The disk is full, as a rule.
func (l *loop) failSpool(err error) {
	l.node.Report.BucketFailed(telemetry.BucketSpool, err)
	l.spoolLimit = smallestSpool
	l.discardOpen()
	l.flushSoon()
}

func (l *loop) discardOpen() {
	l.discard(l.open)
	l.open = l.newBatch()
	for _, r := range l.runs {
		r.rewind()
	}
}

// discardAll goes back to what is in the bucket.
func (l *loop) discardAll() {
	if l.sealed != nil {
		if l.sealed.sent != nil {
			l.sealed.cancel()
			<-l.sealed.sent
		}
		l.discard(l.sealed)
		l.sealed = nil
	}
	for _, r := range l.runs {
		r.sealed, r.inOpen, r.inSealed = r.sent, sum(r.inOpen, r.inSealed), nil
	}
	l.discardOpen()
}

// discard has the batch's pod records sent again, since a silent pod has no lines to carry its own.
func (l *loop) discard(b *batch) {
	for _, p := range b.packs {
		for _, r := range l.runs {
			_, isIn := p.records[r.Container.Pod]
			r.recordChanged = r.recordChanged || isIn && !r.isHold()
		}
	}
	l.closeBatch(b)
}

func (l *loop) closeBatch(b *batch) {
	for _, p := range b.packs {
		l.deflated.forget(p.lines)
		p.lines.close()
		p.filters.close()
	}
}
