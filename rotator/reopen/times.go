package reopen

import (
	"math"
	"sync"
	"time"
)

const (
	// halfLife is how fast a slow rotation is forgotten. Its cause, such as a neighbour that syncs heavily, tends to return.
	halfLife = time.Minute
	// meanOf is about how many rotations the mean covers.
	meanOf = 8
)

// Recent is how long the recent rotations took, from their being due until the runtime had a new file.
type Recent struct{ Slowest, Mean time.Duration }

// Times remembers how long the node's rotations took. Its zero value has seen none.
type Times struct {
	mu     sync.Mutex
	recent Recent
	at     time.Time
}

// Recent returns what is remembered now.
func (t *Times) Recent() Recent {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Recent{Slowest: t.slowestAt(time.Now()), Mean: t.recent.Mean}
}

func (t *Times) slowestAt(now time.Time) time.Duration {
	return time.Duration(float64(t.recent.Slowest) * math.Exp2(-now.Sub(t.at).Seconds()/halfLife.Seconds()))
}

func (t *Times) record(took time.Duration, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent.Slowest = max(took, t.slowestAt(now))
	t.recent.Mean += (took - t.recent.Mean) / meanOf
	t.at = now
}
