package retention

import (
	"math"
	"time"

	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	// MakeRoomAhead is how long before the live file needs room the work for it begins.
	MakeRoomAhead = 1500 * time.Millisecond
	// CompressAhead is how long before that a file is compressed although a reader needs it.
	CompressAhead = time.Second
	// dropAhead is how long before that files are dropped, because compressing has come too late.
	dropAhead = 300 * time.Millisecond

	// liveShare is the part of MaxSize that a live file reaches before it is rotated.
	liveShare = 0.95
	// burstShare is the least part of its limit that a container is assumed to write in a second.
	burstShare = 0.15
	// assumedRatio is by how much compressing is expected to shrink a file. Real logs give 5 to 10.
	assumedRatio = 5
	// trimShare is the part of the total that a trim frees beyond what is needed, so that trims are rare.
	trimShare = 16
)

func (r Run) hasTotal() bool {
	return r.Limits.MaxTotalSize > 0 || r.Limits.MaxFiles > 0 && r.Limits.MaxSize > 0
}

// total is what the run's own files may take.
func (r Run) total() int64 { return r.Limits.Total() - r.Reading.CatchUpBytes }

// Room returns by how much the rotated files may grow for a moment without passing the total.
func (r Run) Room() int64 {
	if !r.hasTotal() {
		return math.MaxInt64 / 2
	}
	return r.total() - logdir.Run{Rotated: r.closed()}.Size() - r.reserve(CompressAhead)
}

// Growth returns what a live file is expected to gain in that time. A container that is silent now may write a burst.
func Growth(rate float64, l limits.Limits, d time.Duration) int64 {
	return min(int64(max(rate, burstShare*float64(l.MaxSize))*d.Seconds()), l.Total()/4)
}

// applyTotal holds the run within its total: by compressing first, by dropping history next, then by
// compressing the files that a reader has open, and only then by dropping lines that it is owed.
func (p *planner) applyTotal() {
	if !p.hasTotal() {
		return
	}
	p.reached(p.Compression.BacklogUntil)
	reserve := p.reserve(MakeRoomAhead)
	if p.Writer != nil {
		reserve = max(reserve, p.fullLiveFile())
	}
	p.compressUntilFits(reserve, false)
	if p.Writer != nil {
		reserve = max(reserve, p.fullLiveFile()+p.growthWhileCompressing())
	}
	p.dropHistory(reserve, p.owedFrom())
	p.compressUntilFits(p.reserve(CompressAhead), !p.Reading.LeftToKubelet && !p.Reading.Unsure)
	if !p.Reading.OwedFrom.IsZero() && p.plan.Trim == nil {
		// The room for a catch-up file is not worth the lines that it is for.
		p.dropHistory(reserve-p.Reading.CatchUpBytes, p.protectedFrom())
	}

	// Compressing has come too late. While a collector is expected, that costs it no line.
	spared := p.protectedFrom()
	if !spared.IsZero() {
		spared = p.owedFrom()
	}
	for len(p.kept) > 0 && p.sizeNow()+p.reserve(dropAhead) > p.total() && !hasLinesFrom(p.kept[0], spared) {
		p.dropOldest(p.reasonForTotal())
	}
}

// reasonForTotal names the count if the next rotation would drop the oldest file anyway. Whether
// the live file fills up just before that rotation or pruning comes just after it is chance.
func (p *planner) reasonForTotal() Reason {
	if p.Limits.MaxTotalSize == 0 && p.Writer != nil && !p.joins() && len(p.kept) >= p.Limits.MaxFiles-1 {
		return MaxFiles
	}
	return MaxTotalSize
}

// growthWhileCompressing is what the next live file gains while the last one is still plain. Without room
// for that, a whole joined file would be dropped after each rotation, where a trim would have done.
func (p *planner) growthWhileCompressing() int64 {
	isJoined := len(p.kept) > 0 && p.kept[0].Size() > 2*p.Limits.MaxSize
	if !p.Compression.On || !isJoined && p.Limits.MaxTotalSize == 0 {
		return 0
	}
	return Growth(p.Writer.Rate, p.Limits, MakeRoomAhead)
}

func (r Run) fullLiveFile() int64 { return int64(liveShare * float64(r.Limits.MaxSize)) }

// reserve returns what the live file will take after that long.
func (r Run) reserve(after time.Duration) int64 {
	live := r.Files.Size() - logdir.Run{Rotated: r.closed()}.Size()
	switch {
	case r.Writer == nil:
		return min(live, r.fullLiveFile()) // It stays whole for kubectl logs, so dropping the rest would not help.
	case r.awaitsCompression(live):
		return max(live/assumedRatio, min(live, r.fullLiveFile()))
	}
	growth := Growth(r.Writer.Rate, r.Limits, after)
	if !r.Reading.AwaitsRead || live <= r.Limits.MaxSize/2 {
		return min(live+growth, max(live, r.fullLiveFile())) // It is rotated at its limit.
	}
	return live + growth
}

// awaitsCompression reports whether a plain file got past the total while no agent could act.
// The total is passed already, so the file is compressed rather than dropped.
func (r Run) awaitsCompression(size int64) bool {
	return r.Compression.On && (r.Now.Before(r.Compression.BacklogUntil) || size > r.Limits.Total())
}

func (p *planner) sizeNow() (size int64) {
	for _, segment := range p.kept {
		if p.compressesNow(segment) && p.awaitsCompression(segment.Plain.Size) {
			size += segment.Plain.Size / assumedRatio
		} else {
			size += segment.Best().Size
		}
	}
	return size
}

func (p *planner) sizeAfter(segment logdir.Segment) int64 {
	if p.compressesNow(segment) {
		return segment.Plain.Size / assumedRatio
	}
	return segment.Best().Size // One that has both forms is about to lose one.
}

// excess returns by how much the total will be passed once the planned files are compressed.
func (p *planner) excess(reserve int64) int64 {
	size := reserve
	for _, segment := range p.kept {
		size += p.sizeAfter(segment)
	}
	return size - p.total()
}

func (p *planner) compressUntilFits(reserve int64, evenIfNeeded bool) {
	excess := p.excess(reserve)
	for _, segment := range p.kept {
		if excess > 0 && p.canCompress(segment) && (evenIfNeeded || !p.isNeeded(segment)) {
			p.compressNow(segment)
			excess -= segment.Plain.Size - p.sizeAfter(segment)
		}
	}
}

// dropHistory spares the lines from that time on, unless it is zero.
func (p *planner) dropHistory(reserve int64, spared time.Time) {
	excess, dropsOwed := p.excess(reserve), !spared.Equal(p.owedFrom())
	// A file that a reader needs only for its last lines will be compressed in time.
	for _, segment := range p.kept {
		mayStayPlain := p.isNeeded(segment) && (p.Reading.Lagging || p.Reading.LeftToKubelet) && !dropsOwed
		if p.canCompress(segment) && !mayStayPlain {
			excess -= segment.Plain.Size - segment.Plain.Size/assumedRatio
		}
	}
	for excess > 0 && len(p.kept) > 0 {
		oldest := p.kept[0]
		if p.isNeeded(oldest) || p.compressesNow(oldest) {
			return
		}
		bytes := excess + p.Limits.Total()/trimShare
		if hasLinesFrom(oldest, spared) {
			if p.canTrim(spared) {
				p.plan.Trim = &Trim{Segment: oldest, Bytes: bytes, Before: spared, Reason: MaxTotalSize}
			}
			return
		}
		if oldest.Size() > bytes && p.canTrim(time.Time{}) {
			p.plan.Trim = &Trim{Segment: oldest, Bytes: bytes, Reason: MaxTotalSize}
			return
		}
		excess -= p.sizeAfter(oldest)
		p.dropOldest(p.reasonForTotal())
	}
}
