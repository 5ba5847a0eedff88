// Package queue puts keys on a rate-limited workqueue, at once or at a time, and has workers drain it.
package queue

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
)

const (
	firstRetry      = 20 * time.Millisecond
	defaultMaxRetry = 30 * time.Second
	// stuckAfter is far above any wait for the delete budget, plus the calls that one key needs.
	stuckAfter = 10 * time.Minute
)

// Options configure a Queue.
type Options[K comparable] struct {
	// Name labels the queue's metrics.
	Name string
	// Workers is how many keys are handled at once. The default is one.
	Workers int
	// Handle reads the state behind a key and acts on it. It is never called
	// twice at once for one key. An error puts the key back, with a delay
	// that doubles on each failure.
	Handle func(ctx context.Context, key K) error
	// OnError, if set, hears of each failure of Handle.
	OnError func(key K, err error)
	// MaxRetryDelay caps the delay after a failure. The default is 30 seconds.
	MaxRetryDelay time.Duration
	// Metrics may be nil.
	Metrics *Metrics
}

// Queue hands keys to workers. A key added several times before a worker
// takes it is handled once.
type Queue[K comparable] struct {
	options Options[K]
	keys    workqueue.TypedRateLimitingInterface[K]
	timers  *timers[K]
	// resized tells Run that the number of workers has changed.
	resized chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	wanted  int
	workers map[*worker]struct{}
	idle    int
}

// New returns a queue that accepts keys at once. The caller must call Run,
// which also releases the queue's resources.
func New[K comparable](options Options[K]) *Queue[K] {
	if options.MaxRetryDelay <= 0 {
		options.MaxRetryDelay = defaultMaxRetry
	}
	config := workqueue.TypedRateLimitingQueueConfig[K]{Clock: slowTickerClock{}}
	if options.Metrics != nil {
		config.Name = options.Name
		config.MetricsProvider = provider{options.Metrics}
	}
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, options.MaxRetryDelay)
	q := &Queue[K]{
		options: options,
		keys:    workqueue.NewTypedRateLimitingQueueWithConfig(backoff, config),
		resized: make(chan struct{}, 1),
		wanted:  max(options.Workers, 1),
		workers: map[*worker]struct{}{},
	}
	q.timers = newTimers(q.Add)
	return q
}

// slowTickerClock slows the ticker with which client-go refreshes two gauges. At its
// own pace, twice a second for each queue, it would be most of an idle agent's wake-ups.
type slowTickerClock struct{ clock.RealClock }

func (c slowTickerClock) NewTicker(period time.Duration) clock.Ticker {
	return c.RealClock.NewTicker(max(period, 10*time.Second))
}

// Add asks for key to be handled as soon as a worker is free.
func (q *Queue[K]) Add(key K) { q.keys.Add(key) }

// AddAfter asks for key to be handled after delay. Of several such requests
// for one key, only the earliest counts.
func (q *Queue[K]) AddAfter(key K, delay time.Duration) { q.keys.AddAfter(key, delay) }

// AddAt asks for key to be handled at a time, in place of any time that AddAt was given before. A zero time only cancels.
func (q *Queue[K]) AddAt(key K, due time.Time) { q.timers.Set(key, due) }

// Cancel undoes AddAt.
func (q *Queue[K]) Cancel(key K) { q.timers.Set(key, time.Time{}) }

// Timers returns how many keys wait for a time that AddAt was given.
func (q *Queue[K]) Timers() int { return q.timers.Len() }

// Retries returns how often Handle has failed for key since it last succeeded.
func (q *Queue[K]) Retries(key K) int { return q.keys.NumRequeues(key) }

// SetWorkers changes how many keys are handled at once. A worker too many leaves after its next key.
func (q *Queue[K]) SetWorkers(count int) {
	q.mu.Lock()
	q.wanted = max(count, 1)
	q.mu.Unlock()
	select {
	case q.resized <- struct{}{}:
	default:
	}
}

// Stuck returns an error if a worker has held one key for longer than limit.
func (q *Queue[K]) Stuck(limit time.Duration) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for w := range q.workers {
		if !w.busySince.IsZero() && time.Since(w.busySince) > limit {
			return fmt.Errorf("a worker of the %s queue has held one key for %s", q.options.Name, time.Since(w.busySince).Round(time.Second))
		}
	}
	return nil
}

// Healthy is Stuck with a limit that suits workers that call the API server.
func (q *Queue[K]) Healthy() error { return q.Stuck(stuckAfter) }
