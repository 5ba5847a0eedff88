// Package reaper deletes each object of one kind when it is due, by a timer of its own.
package reaper

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/timers"
	"github.com/sweepd/sweepd/queue"
)

const (
	// overdueAfter is how late a deletion may be and still count as on time.
	overdueAfter = 2 * time.Second
	// workers is for each queue: enough for 100 deletions a second at 80 ms each.
	workers = 8
)

// Judge returns the verdict on an object as the cache has it, and how to carry it out.
type Judge func(key apicache.Key, now time.Time) (gc.Verdict, gc.Deletion)

// Reaper is safe for concurrent use. What is long overdue,
// as after an install or an outage, waits in a queue of its own, so that what
// falls due meanwhile still goes on time.
type Reaper struct {
	judge           Judge
	deleter         *gc.Deleter
	log             *slog.Logger
	onTime, backlog *timers.Queue[apicache.Key]

	// mu makes judging and setting the timer one step, so that no timer is set after its object's deletion was seen.
	mu sync.Mutex
}

// New returns a Reaper. The caller must call Run.
func New(name string, judge Judge, deleter *gc.Deleter, log *slog.Logger, metrics *queue.Metrics) *Reaper {
	r := &Reaper{judge: judge, deleter: deleter, log: log}
	newQueue := func(name string, isBacklog bool) *timers.Queue[apicache.Key] {
		return timers.NewQueue(queue.Options[apicache.Key]{
			Name: name, Workers: workers, Metrics: metrics,
			Handle: func(ctx context.Context, key apicache.Key) error { return r.handle(ctx, key, isBacklog) },
			// The log folds repeats by their root cause, which an attribute with the key would defeat.
			OnError: func(_ apicache.Key, err error) { log.Error("failed; will try again", "queue", name, "err", err) },
		})
	}
	r.onTime = newQueue(name, false)
	r.backlog = newQueue(name+"_backlog", true)
	return r
}

// Schedule sets, moves or cancels an object's timer. It must be called on each change, a deletion included.
func (r *Reaper) Schedule(key apicache.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	verdict, deletion := r.judge(key, now)
	if isOverdue(verdict, now) {
		r.onTime.Cancel(key)
		r.backlog.Add(key)
		return
	}
	r.onTime.AddAt(key, verdict.Due)
	if verdict.Due.IsZero() && verdict.Reason != ReasonGone {
		r.log.Debug("kept", "kind", deletion.Object.Kind, "name", key, "reason", verdict.Reason)
	}
}

// ReasonGone is the verdict on an object that the cache lacks.
const ReasonGone = "gone"

func isOverdue(verdict gc.Verdict, now time.Time) bool {
	return verdict.Delete && now.Sub(verdict.Due) > overdueAfter
}

func (r *Reaper) handle(ctx context.Context, key apicache.Key, fromBacklog bool) error {
	now := time.Now()
	verdict, deletion := r.judge(key, now)
	if !verdict.Delete || isOverdue(verdict, now) != fromBacklog {
		r.Schedule(key)
		return nil
	}
	// If the object has changed, the watch brings it back.
	_, err := r.deleter.Delete(ctx, deletion)
	return err
}

// Run works until ctx ends.
func (r *Reaper) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { r.onTime.Run(ctx) })
	running.Go(func() { r.backlog.Run(ctx) })
	running.Wait()
}

// Healthy returns an error if a worker is stuck.
func (r *Reaper) Healthy() error { return errors.Join(r.onTime.Healthy(), r.backlog.Healthy()) }

// Timers returns how many objects wait for their time.
func (r *Reaper) Timers() int { return r.onTime.Timers() }
