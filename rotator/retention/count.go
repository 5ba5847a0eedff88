package retention

import (
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// LoudFill is the time in which a loud container fills a file. For a slower one, the kubelet's
// files are hardly larger than the limit, and the same number of files holds about the same lines.
const LoudFill = time.Minute

// joins reports whether the count is held by joining files, and not by dropping them.
func (p *planner) joins() bool {
	if !p.Compression.On || p.Limits.MaxFiles == 0 {
		return false
	}
	if p.Limits.MaxTotalSize > 0 || p.Kubelet.Loud {
		return true
	}
	if len(p.kept) >= p.Limits.MaxFiles && p.isAwaited(p.kept[0]) {
		return true
	}
	// The model of the kubelet starts afresh with the agent, so the files count as evidence too.
	rotated := p.Files.Rotated
	for i := 1; i < len(rotated); i++ {
		if rotated[i].Best().Modified.Sub(rotated[i-1].Best().Modified).Abs() < LoudFill {
			return true
		}
	}
	return false
}

// slots is how many rotated files are kept while joining. Before it rotates, the kubelet
// prunes to two less than its count, and a joined file would take a long history with it.
func (p *planner) slots() int {
	return max(p.Limits.MaxFiles-2, min(p.Limits.MaxFiles-1, 2))
}

func (p *planner) applyCount() {
	if p.Limits.MaxFiles == 0 {
		return
	}
	byBytes := p.Limits.MaxTotalSize > 0
	if p.joins() && !byBytes {
		p.dropWhatTheKubeletWould()
	}
	if p.joins() && len(p.kept) > p.slots() {
		p.compressToJoin()
	}
	for !byBytes && len(p.kept) >= p.Limits.MaxFiles && !p.canShrink() && !p.oldestIsOwed() {
		p.dropOldest(MaxFiles)
	}
}

// oldestIsOwed leaves it to the total to bound what is kept for a collector or the bucket.
func (p *planner) oldestIsOwed() bool { return p.Reading.Unsure || p.isAwaited(p.kept[0]) }

// isAwaited reports whether a collector or the bucket has yet to get some of a file's lines.
func (p *planner) isAwaited(segment logdir.Segment) bool {
	return hasLinesFrom(segment, p.Reading.OwedFrom) || hasLinesFrom(segment, p.UnsentFrom)
}

func (p *planner) dropWhatTheKubeletWould() {
	since := p.Kubelet.Since
	if since.IsZero() {
		return
	}
	for _, awaited := range []time.Time{p.owedFrom(), p.UnsentFrom} {
		if !awaited.IsZero() && awaited.Before(since) {
			since = awaited
		}
	}
	for len(p.kept) > p.slots() && p.kept[0].Best().Modified.Before(since) && !p.isNeeded(p.kept[0]) {
		p.dropOldest(MaxFiles)
	}
	if len(p.kept) < p.slots() || !p.canTrim(since) || p.OldestLine.IsZero() {
		return
	}
	// Trimming copies the rest of the file, so it waits until a third is to go.
	span := p.kept[0].Gzip.Modified.Sub(p.OldestLine)
	if span > 0 && p.OldestLine.Add(span/3).Before(since) {
		p.plan.Trim = &Trim{Segment: p.kept[0], Before: since, Reason: MaxFiles}
	}
}

// compressToJoin compresses all but the newest file, and that too if only one is kept, since only compressed files can be joined.
func (p *planner) compressToJoin() {
	for i, segment := range p.kept {
		if !p.canCompress(segment) || p.isNeeded(segment) {
			continue
		}
		isNewest := i == len(p.kept)-1
		if !isNewest || p.slots() == 1 {
			p.compressNow(segment)
		}
	}
}

// canShrink reports whether joining will lower the count, now or once readers have finished.
func (p *planner) canShrink() bool {
	if !p.joins() {
		return false
	}
	for i := 1; i < len(p.kept); i++ {
		if p.mayJoin(i) {
			return true
		}
	}
	return false
}

// mayJoin reports whether a kept file and the one before it can be joined, once both are compressed.
func (p *planner) mayJoin(i int) bool {
	older, newer := p.kept[i-1], p.kept[i]
	if p.Compression.Unusable[older.Stem] || p.Compression.Unusable[newer.Stem] {
		return false
	}
	if i == len(p.kept)-1 && newer.Plain != nil && !p.compressesNow(newer) && !p.isNeeded(newer) {
		return false
	}
	start := p.OldestLine
	if i > 1 {
		start = p.kept[i-2].Best().Modified
	}
	return p.Limits.MaxAge == 0 || newer.Best().Modified.Sub(start) <= p.ageSpan()
}

// join picks the smallest pair, which keeps the files alike in size and so the oldest cheap to trim.
func (p *planner) join() {
	if !p.joins() || len(p.kept) <= p.slots() || p.Reading.WholeFiles {
		return
	}
	room := p.Room() + p.plan.Dropped()
	size := func(older, newer logdir.Segment) int64 { return older.Size() + newer.Size() }
	for i := 1; i < len(p.kept); i++ {
		older, newer := p.kept[i-1], p.kept[i]
		if older.Plain != nil || newer.Plain != nil || !p.mayJoin(i) {
			continue
		}
		if newer.Size() > room && !p.Reading.LeftToKubelet {
			// Its lines would be on disk twice for a moment.
			p.reached(p.Now.Add(time.Second))
			continue
		}
		if best := p.plan.Join; best == nil || size(older, newer) < size(best.Older, best.Newer) {
			p.plan.Join = &Join{Older: older, Newer: newer}
		}
	}
}
