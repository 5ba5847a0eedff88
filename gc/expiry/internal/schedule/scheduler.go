// Package schedule keeps a timer for each lease, and hands the work that is due to the right queue.
package schedule

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/sweepd/sweepd/gc/expiry/internal/lease"
	"github.com/sweepd/sweepd/gc/expiry/internal/store"
	"github.com/sweepd/sweepd/gc/expiry/internal/writer"
	"github.com/sweepd/sweepd/gc/timers"
	"github.com/sweepd/sweepd/queue"
)

// Cleanup runs the cleanup Jobs of expired objects, and then deletes those. Neither method may block.
type Cleanup interface {
	Add(store.Key)
	// Forget is for an object that is gone, or no longer expired.
	Forget(store.Key)
}

// Options are what a Scheduler needs. Only QueueMetrics may be nil.
type Options struct {
	DryRun bool
	// Store is run by the caller, who passes its changes on to Schedule.
	Store        *store.Store
	Writer       *writer.Writer
	Cleanup      Cleanup
	Log          *slog.Logger
	Metrics      *Metrics
	QueueMetrics *queue.Metrics
}

// Scheduler is safe for concurrent use.
type Scheduler struct {
	options Options
	lanes   map[lane]*timers.Queue[store.Key]
	timers  *timers.Timers[store.Key]

	mu sync.Mutex
	// phases holds what the gauge counts each lease as.
	phases  map[store.Key]lease.Phase
	stopped bool
}

// New returns a Scheduler. The caller must call Run.
func New(options Options) *Scheduler {
	s := &Scheduler{options: options, lanes: map[lane]*timers.Queue[store.Key]{}, phases: map[store.Key]lease.Phase{}}
	s.timers = timers.New(s.Schedule)
	for own, spec := range ownLanes {
		s.lanes[own] = timers.NewQueue(queue.Options[store.Key]{
			Name: spec.name, Workers: spec.workers, Metrics: options.QueueMetrics,
			Handle:  func(ctx context.Context, key store.Key) error { return s.handle(ctx, own, key) },
			OnError: func(key store.Key, err error) { options.Writer.LogRetry(key.Resource, key.Key, err) },
		})
	}
	return s
}

// Schedule puts an object on its lane, and sets or cancels its timer. It makes no API call.
func (s *Scheduler) Schedule(key store.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.options.Store.Get(key)
	if e == nil || s.stopped {
		s.timers.Cancel(key)
		s.setPhase(key, lease.Ended)
		return
	}
	v, next, wake := s.plan(e)
	switch {
	case next == noLane:
	case next == cleanupLane:
		s.options.Cleanup.Add(key)
	case s.options.DryRun && v.Phase != lease.Expired:
		if v.Phase != s.phases[key] {
			s.options.Log.Info("dry run: would write the lease", "kind", e.Kind, "name", e.String(), "status", v.Marks.Status)
		}
	default:
		s.lanes[next].Add(key)
	}
	s.timers.Set(key, wake)
	s.setPhase(key, v.Phase)
}

func (s *Scheduler) plan(e *store.Entry) (lease.Verdict, lane, time.Time) {
	now := time.Now()
	v := s.options.Store.Judge(e, now)
	next, wake := route(e.Lease, v, now)
	if next == cleanupLane && s.options.DryRun {
		next = overdueLane // A dry run starts no Job, and only logs the deletion.
	}
	return v, next, wake
}

// setPhase needs s.mu.
func (s *Scheduler) setPhase(key store.Key, phase lease.Phase) {
	before := s.phases[key]
	s.options.Metrics.move(key.Resource, before, phase)
	if before == lease.Expired && phase != lease.Expired {
		s.options.Cleanup.Forget(key)
	}
	if phase == lease.Ended {
		delete(s.phases, key)
	} else {
		s.phases[key] = phase
	}
}

// handle judges afresh, since the key may have waited. Two lanes can hold one
// key at once; every write names the version that was judged, so only one wins.
func (s *Scheduler) handle(ctx context.Context, own lane, key store.Key) error {
	e := s.options.Store.Get(key)
	if e == nil {
		return nil
	}
	v, next, _ := s.plan(e)
	switch {
	case next == noLane:
		return nil
	case next != own:
		s.Schedule(key)
		return nil
	case v.Phase == lease.Expired:
		return s.options.Writer.Delete(ctx, key, e, v)
	}
	return s.options.Writer.WriteLease(ctx, key, e, v)
}

// Run works until ctx ends, and then takes its leases out of the gauge.
func (s *Scheduler) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, lane := range s.lanes {
		running.Go(func() { lane.Run(ctx) })
	}
	running.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	s.timers.Close()
	for key := range s.phases {
		s.setPhase(key, lease.Ended)
	}
}

// Healthy returns an error if a worker is stuck.
func (s *Scheduler) Healthy() (err error) {
	for _, lane := range s.lanes {
		err = errors.Join(err, lane.Healthy())
	}
	return err
}

// Timers returns how many leases wait for a time.
func (s *Scheduler) Timers() int { return s.timers.Len() }
