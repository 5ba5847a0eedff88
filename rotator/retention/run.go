package retention

import (
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	// worthCompressing is the least time that a file must have left before it ages out.
	worthCompressing = 10 * time.Second
	// readerGrace is how long past the delay an open descriptor can keep a file plain.
	readerGrace = 2 * time.Minute
	// clockSlack allows for the coarse clock that stamps files.
	clockSlack = time.Second
)

// planner works out one Plan.
type planner struct {
	Run
	plan Plan
	// kept are the closed files that are not dropped so far, oldest first.
	kept []logdir.Segment
}

// PlanRun applies a run's limits, the strongest first.
func PlanRun(run Run) Plan {
	p := &planner{Run: run, kept: run.closed()}
	p.applyTTL()
	p.applyAge()
	p.applyCount()
	p.compressDue()
	p.applyTotal()
	p.join()
	// Oldest first, so that what is kept has no gap if the work stops half-way.
	slices.SortStableFunc(p.plan.Compress, func(a, b Compress) int { return a.File.Modified.Compare(b.File.Modified) })
	return p.plan
}

func (r Run) closed() []logdir.Segment { return Closed(r.Files, r.Rotating) }

// Closed returns the rotated files that the runtime has left. In mid-rotation the last one stands in for the live file.
func Closed(run logdir.Run, rotating bool) []logdir.Segment {
	isStaged := func(s logdir.Segment) bool { return s.Plain != nil && logdir.IsStaged(s.Plain.Name) }
	if at := slices.IndexFunc(run.Rotated, isStaged); at >= 0 {
		return run.Rotated[:at]
	}
	last := len(run.Rotated) - 1
	if rotating && (run.Live == nil || run.Live.Size == 0) && last >= 0 && run.Rotated[last].Plain != nil {
		return run.Rotated[:last]
	}
	return run.Rotated
}

// reached reports whether at has come. If not, the plan is due again by then.
func (p *planner) reached(at time.Time) bool {
	if at.After(p.Now) && (p.plan.Next.IsZero() || at.Before(p.plan.Next)) {
		p.plan.Next = at
	}
	return !at.After(p.Now)
}

func (p *planner) drop(segment logdir.Segment, reason Reason) {
	p.plan.Drop = append(p.plan.Drop, Drop{Segment: segment, Reason: reason})
	p.plan.Compress = slices.DeleteFunc(p.plan.Compress, func(c Compress) bool { return c.File.Name == segment.Stem })
	if p.plan.Trim != nil && p.plan.Trim.Segment.Stem == segment.Stem {
		p.plan.Trim = nil
	}
	p.OldestLine = segment.Best().Modified
}

func (p *planner) dropOldest(reason Reason) {
	p.drop(p.kept[0], reason)
	p.kept = p.kept[1:]
}

func (p *planner) applyTTL() {
	if p.Expires.IsZero() || !p.reached(p.Expires) {
		return
	}
	for len(p.kept) > 0 {
		p.dropOldest(ArchiveTTL)
	}
}

// ageSpan is how much time one file may cover. A file goes when its newest line
// is too old, so this is also how long its oldest line may overstay.
func (p *planner) ageSpan() time.Duration {
	if p.Limits.MaxFiles == 2 {
		return p.Limits.MaxAge // With a single rotated file, half would let the count drop lines that are still young.
	}
	return p.Limits.MaxAge / 2
}

func (p *planner) applyAge() {
	if p.Limits.MaxAge == 0 {
		return
	}
	if p.Writer != nil && !p.Writer.FirstWrite.IsZero() {
		p.plan.Rotate = p.reached(p.Writer.FirstWrite.Add(p.ageSpan()))
	}
	var young []logdir.Segment
	for _, segment := range p.kept {
		if p.reached(segment.Best().Modified.Add(p.Limits.MaxAge)) {
			p.drop(segment, MaxAge)
		} else {
			young = append(young, segment)
		}
	}
	p.kept = young
}

// compressDue compresses the files that have waited long enough, and that no reader needs.
func (p *planner) compressDue() {
	for _, segment := range p.kept {
		if !p.canCompress(segment) || p.isNeeded(segment) || p.agesOutSoon(segment) {
			continue
		}
		rotatedAt := p.rotatedAt(*segment.Plain)
		if p.reached(rotatedAt.Add(p.Compression.Delay)) {
			waits := p.Now.Sub(rotatedAt) < p.Compression.Delay+readerGrace
			p.plan.Compress = append(p.plan.Compress, Compress{File: *segment.Plain, WaitForReaders: waits})
		}
	}
}

// compressNow compresses a file whoever has it open.
func (p *planner) compressNow(segment logdir.Segment) {
	p.plan.Compress = slices.DeleteFunc(p.plan.Compress, func(c Compress) bool { return c.File.Name == segment.Stem })
	p.plan.Compress = append(p.plan.Compress, Compress{File: *segment.Plain})
}

func (p *planner) compressesNow(segment logdir.Segment) bool {
	return slices.ContainsFunc(p.plan.Compress, func(c Compress) bool { return c.File.Name == segment.Stem && !c.WaitForReaders })
}

func (p *planner) canCompress(segment logdir.Segment) bool {
	return p.Compression.On && segment.Plain != nil && !p.Compression.Unusable[segment.Stem] && !p.compressesNow(segment)
}

func (p *planner) agesOutSoon(segment logdir.Segment) bool {
	return p.Limits.MaxAge > 0 && segment.Best().Modified.Add(p.Limits.MaxAge).Sub(p.Now) < worthCompressing
}

// rotatedAt returns when a file was rotated. One that is stamped in the future,
// after the clock stepped back, must not wait for the clock to catch up.
func (p *planner) rotatedAt(file logdir.File) time.Time {
	ahead := file.Changed.Sub(p.Now)
	switch {
	case ahead > clockSlack:
		return p.Now.Add(-ahead)
	case ahead > 0:
		return p.Now
	}
	return file.Changed
}
