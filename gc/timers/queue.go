package timers

import (
	"context"
	"time"

	"github.com/sweepd/sweepd/queue"
)

// stuckAfter is far above any wait for the delete budget, plus the calls that one key needs.
const stuckAfter = 10 * time.Minute

// Queue is a workqueue whose delayed keys can be cancelled.
type Queue[K comparable] struct {
	queue  *queue.Queue[K]
	timers *Timers[K]
}

// NewQueue returns a queue that accepts keys at once. The caller must call Run.
func NewQueue[K comparable](options queue.Options[K]) *Queue[K] {
	keys := queue.New(options)
	return &Queue[K]{queue: keys, timers: New(keys.Add)}
}

// Add asks for key to be handled as soon as a worker is free.
func (q *Queue[K]) Add(key K) { q.queue.Add(key) }

// AddAt asks for key to be handled at a time, in place of any time asked for before. A zero time only cancels.
func (q *Queue[K]) AddAt(key K, due time.Time) { q.timers.Set(key, due) }

// Cancel undoes AddAt.
func (q *Queue[K]) Cancel(key K) { q.timers.Cancel(key) }

// Timers returns how many keys wait for their time.
func (q *Queue[K]) Timers() int { return q.timers.Len() }

// Run works until ctx ends, and returns once the workers have stopped.
func (q *Queue[K]) Run(ctx context.Context) {
	defer q.timers.Close()
	q.queue.Run(ctx)
}

// Healthy returns an error if a worker is stuck.
func (q *Queue[K]) Healthy() error { return q.queue.Stuck(stuckAfter) }
