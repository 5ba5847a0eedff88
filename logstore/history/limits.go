package history

import (
	"context"
	"hash/maphash"

	"github.com/sweepd/sweepd/logstore/filter"
)

// userLanes is how many users can wait for a turn side by side. Two whose names hash alike share a lane.
const userLanes = 256

var laneSeed = maphash.MakeSeed()

// Limits bound what the reads that share them cost together. The zero value is for a read that is alone.
type Limits struct {
	maxHeld int
	// core and ahead each have one slot: for scanning a block, and for a search that unpacks ahead.
	core, ahead chan struct{}
	// A read waits in its user's lane before it waits for the core. So users take turns, however many reads each has.
	lanes []chan struct{}
	lane  chan struct{}
}

// NewLimits returns limits under which reads take turns on one core, and each holds that much of a
// stream's unfinished line. One search at a time unpacks on two more cores.
func NewLimits(maxHeld int) Limits {
	l := Limits{maxHeld: maxHeld, core: make(chan struct{}, 1), ahead: make(chan struct{}, 1)}
	for range userLanes {
		l.lanes = append(l.lanes, make(chan struct{}, 1))
	}
	return l.For("")
}

// For returns the same limits for that user's reads. They must come from NewLimits.
func (l Limits) For(user string) Limits {
	l.lane = l.lanes[maphash.String(laneSeed, user)%userLanes]
	return l
}

// InTurn calls work once no other read works. It must not wait for a reader.
func (l Limits) InTurn(ctx context.Context, work func()) error {
	return l.newTurn(ctx).run(work)
}

// turn is one read's claim to the core.
type turn struct {
	ctx        context.Context
	core, lane chan struct{}
	held       bool
}

func (l Limits) newTurn(ctx context.Context) *turn {
	return &turn{ctx: ctx, core: l.core, lane: l.lane}
}

// run calls work in a turn, unless the context ends first.
func (t *turn) run(work func()) error {
	t.take()
	defer t.release()
	if t.ctx.Err() == nil {
		work()
	}
	return t.ctx.Err()
}

// take returns early if the context ends.
func (t *turn) take() {
	if t.core == nil {
		return
	}
	select {
	case t.lane <- struct{}{}:
	case <-t.ctx.Done():
		return
	}
	select {
	case t.core <- struct{}{}:
		t.held = true
	case <-t.ctx.Done():
		<-t.lane
	}
}

func (t *turn) release() {
	if t.held {
		t.held = false
		<-t.core
		<-t.lane
	}
}

// match returns the matcher's Match, which works only in a turn, and gives that up at each pause.
// The output is then flushed, so that a slow search does not look like a dead node.
func (t *turn) match(matcher *filter.Matcher, out Output) func([]byte) bool {
	if t.core == nil {
		return matcher.Match
	}
	matcher.Pause = func() bool {
		t.release()
		_ = out.FlushIfDue() // The output keeps its error.
		t.take()
		return t.ctx.Err() == nil
	}
	return func(line []byte) bool {
		// A line that a file's end or a gap cuts short is matched between two turns.
		if !t.held {
			t.take()
			defer t.release()
		}
		return matcher.Match(line)
	}
}

// chunksFor returns how far a read may unpack ahead, until it calls release.
func (l Limits) chunksFor(searches bool) (chunks int, release func()) {
	switch {
	case l.ahead == nil && searches:
		return manyChunks, func() {}
	case l.ahead == nil:
		return fewChunks, func() {}
	case searches:
		select {
		case l.ahead <- struct{}{}:
			return manyChunks, func() { <-l.ahead }
		default:
		}
	}
	return 0, func() {}
}
