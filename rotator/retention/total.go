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

// Room returns by how much the rotated files may grow for a moment without passing the total.
func (r Run) Room() int64 {
	if !r.hasTotal() {
		return math.MaxInt64 / 2
	}
	return r.Limits.Total() - logdir.Run{Rotated: r.closed()}.Size() - r.reserve(CompressAhead)
}

// Growth returns what a live file is expected to gain in that time. A container that is silent now may write a burst.
func Growth(rate float64, l limits.Limits, d time.Duration) int64 {
	return min(int64(max(rate, burstShare*float64(l.MaxSize))*d.Seconds()), l.Total()/4)
}

// applyTotal holds the run within its total: by compressing first, by dropping history
// next, and only then by taking files from a reader that needs them.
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
	p.dropHistory(reserve)
	p.compressUntilFits(p.reserve(CompressAhead), true)

	for len(p.kept) > 0 && p.sizeNow()+p.reserve(dropAhead) > p.Limits.Total() {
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
	if r.Reading.Readers == 0 || live <= r.Limits.MaxSize/2 {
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
	return size - p.Limits.Total()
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

func (p *planner) dropHistory(reserve int64) {
	excess := p.excess(reserve)
	// A file that a reader needs only for its last lines will be compressed in time.
	for _, segment := range p.kept {
		if p.canCompress(segment) && p.Reading.NeededFrom.IsZero() {
			excess -= segment.Plain.Size - segment.Plain.Size/assumedRatio
		}
	}
	for excess > 0 && len(p.kept) > 0 {
		oldest := p.kept[0]
		if p.isNeeded(oldest) || p.compressesNow(oldest) {
			return
		}
		bytes := excess + p.Limits.Total()/trimShare
		if oldest.Plain == nil && oldest.Size() > bytes && p.Compression.On {
			p.plan.Trim = &Trim{Segment: oldest, Bytes: bytes, Reason: MaxTotalSize}
			return
		}
		excess -= p.sizeAfter(oldest)
		p.dropOldest(p.reasonForTotal())
	}
}
