package history

import "context"

// Limits bound what the reads that share them cost together. The zero value is for a read that is alone.
type Limits struct {
	maxHeld int
	// turns and ahead each have one slot: for scanning a block, and for a search that unpacks ahead.
	turns, ahead chan struct{}
}

// NewLimits returns limits under which reads take turns on one core, and each holds that much of a
// stream's unfinished line. One search at a time unpacks on two more cores.
func NewLimits(maxHeld int) Limits {
	return Limits{maxHeld: maxHeld, turns: make(chan struct{}, 1), ahead: make(chan struct{}, 1)}
}

// InTurn calls work once no other read works. It must not wait for a reader.
func (l Limits) InTurn(ctx context.Context, work func()) error {
	if l.turns != nil {
		select {
		case l.turns <- struct{}{}:
			defer func() { <-l.turns }()
		case <-ctx.Done():
		}
	}
	if ctx.Err() == nil {
		work()
	}
	return ctx.Err()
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
