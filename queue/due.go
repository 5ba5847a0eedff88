package queue

import (
	"context"
	"errors"
	"sync"
	"time"
)

// overdueAfter is how late work may be and still count as on time.
const overdueAfter = 2 * time.Second

// Overdue reports whether work is too late to be on time, and so should give way to work that still can be.
func Overdue(due, now time.Time) bool { return now.Sub(due) > overdueAfter }

// Work is what a key needs.
type Work struct {
	// Lane names the queue whose workers are to call Do. It is empty if there is nothing to do now.
	Lane string
	Do   func(context.Context) error
	// Wake is when to plan the key again. It is zero if only a change matters.
	Wake time.Time
}

// DueOptions configure a Due.
type DueOptions[K comparable] struct {
	// Lanes has the number of workers for each lane's name.
	Lanes map[string]int
	// Plan says what a key needs now. Calls come one at a time, and must not block.
	Plan func(key K, now time.Time) Work
	// OnError is called for each failure of Work.Do, which is then planned and tried again.
	OnError func(lane string, key K, err error)
	Metrics *Metrics
}

// Due does the work of each key when it is due. Each lane has workers of its own, so that a backlog
// in one, as after an install or an outage, delays no other. Two lanes can work on one key at once.
type Due[K comparable] struct {
	plan   func(K, time.Time) Work
	lanes  map[string]*Queue[K]
	timers *timers[K]

	// mu makes planning and setting the timer one step, so that no timer is set after its object's deletion was seen.
	mu      sync.Mutex
	stopped bool
}

// NewDue returns a queue that accepts keys at once. The caller must call Run.
func NewDue[K comparable](options DueOptions[K]) *Due[K] {
	d := &Due[K]{plan: options.Plan, lanes: map[string]*Queue[K]{}}
	d.timers = newTimers(d.Schedule)
	for lane, workers := range options.Lanes {
		d.lanes[lane] = New(Options[K]{
			Name: lane, Workers: workers, Metrics: options.Metrics,
			Handle:  func(ctx context.Context, key K) error { return d.handle(ctx, lane, key) },
			OnError: func(key K, err error) { options.OnError(lane, key, err) },
		})
	}
	return d
}

// Schedule puts a key on its lane, and sets or cancels its timer. It must be called on each change, a deletion included.
func (d *Due[K]) Schedule(key K) {
	if work := d.replan(key); work.Lane != "" {
		d.lanes[work.Lane].Add(key)
	}
}

// ScheduleAt is for a Work.Do that has to go on later. It sets no timer for a key that has meanwhile left its lane.
func (d *Due[K]) ScheduleAt(key K, at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.stopped && d.plan(key, time.Now()).Lane != "" {
		d.timers.Set(key, at)
	}
}

// handle plans again, since the key may have waited.
func (d *Due[K]) handle(ctx context.Context, lane string, key K) error {
	work := d.replan(key)
	if work.Lane == lane {
		return work.Do(ctx)
	}
	if work.Lane != "" {
		d.lanes[work.Lane].Add(key)
	}
	return nil
}

func (d *Due[K]) replan(key K) Work {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopped {
		return Work{}
	}
	work := d.plan(key, time.Now())
	d.timers.Set(key, work.Wake)
	return work
}

// Run works until ctx ends. Plan is not called after it has returned.
func (d *Due[K]) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, lane := range d.lanes {
		running.Go(func() { lane.Run(ctx) })
	}
	running.Wait()

	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopped = true
	d.timers.Close()
}

// Healthy returns an error if a worker is stuck.
func (d *Due[K]) Healthy() (err error) {
	for _, lane := range d.lanes {
		err = errors.Join(err, lane.Healthy())
	}
	return err
}

// Timers returns how many keys wait for their time.
func (d *Due[K]) Timers() int { return d.timers.Len() }
