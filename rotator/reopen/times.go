package reopen

import (
	"math"
	"sync"
	"time"
)

// halfLife is how fast a slow rotation is forgotten. Its cause, such as a neighbour that syncs heavily, tends to return.
const halfLife = time.Minute

// Times remembers how long the node's rotations took. Its zero value has seen none.
type Times struct {
	mu      sync.Mutex
	slowest time.Duration
	at      time.Time
}

// Slowest returns the time of the slowest recent rotation, from its being due until the runtime had a new file.
func (t *Times) Slowest() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.slowestAt(time.Now())
}

func (t *Times) slowestAt(now time.Time) time.Duration {
	return time.Duration(float64(t.slowest) * math.Exp2(-now.Sub(t.at).Seconds()/halfLife.Seconds()))
}

func (t *Times) record(took time.Duration, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.slowest, t.at = max(took, t.slowestAt(now)), now
}
