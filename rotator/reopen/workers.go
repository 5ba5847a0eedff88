// Package reopen carries out one rotation, and mends one that stopped half-way. Every step leaves
// the directory in a state from which the files' names alone tell how to go on.
package reopen

import (
	"context"
	"sync"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/budget"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// workerWait is how long a worker waits for the runtime. The attempt then goes
// on without it, so that hung containers cannot take up all the workers.
const workerWait = 100 * time.Millisecond

// Config is what the Workers need.
type Config struct {
	*tracker.Node
	Client       *cri.Client
	Runtime      *tracker.Tracker
	Budget       *budget.Budget
	Times        *Times
	QueueMetrics *queue.Metrics
	// BeforeRotation is called just before a live file loses its name.
	BeforeRotation func(*tracker.Container)
}

// Workers is a queue of containers in the Rotating phase. Nobody else queues one
// until it is handed back, so it is never in two hands.
type Workers struct {
	*queue.Queue[*tracker.Container]
	config Config
	jobs   tracker.Local[job]
	// attempts counts those under way, which may outlast their worker's wait.
	attempts sync.WaitGroup
}

// job is the workers' own data on a container.
type job struct {
	// late is set while an attempt runs on without a worker.
	late   chan outcome
	memory memory
}

// outcome with no field set hands the container back to the monitor.
type outcome struct {
	retryIn  time.Duration
	err      error
	fileless bool
}

// New returns the Workers. The caller must call Run.
func New(config Config) *Workers {
	w := &Workers{config: config}
	w.Queue = queue.New(queue.Options[*tracker.Container]{
		Name: string(telemetry.Rotate), Handle: w.handle, MaxRetryDelay: 2 * time.Second, Metrics: config.QueueMetrics,
		OnError: func(c *tracker.Container, err error) { config.Report.Fail(telemetry.Rotate, err, c.Attr()) },
	})
	return w
}

// Run works until ctx ends, and returns once the attempts under way are finished.
func (w *Workers) Run(ctx context.Context) {
	w.Queue.Run(ctx)
	w.attempts.Wait()
}

func (w *Workers) handle(ctx context.Context, c *tracker.Container) error {
	j := w.jobs.Of(c)
	if j.late == nil && !w.start(ctx, c, j) {
		return nil
	}
	result := <-j.late
	j.late = nil
	// A failure stands while the next attempt is awaited.
	if result.retryIn == 0 {
		c.Rotation.Set(result.err)
	}
	switch {
	case result.err != nil:
		w.config.Prune(c)
	case result.retryIn > 0:
		w.AddAfter(c, result.retryIn)
	default:
		next := tracker.Watched
		if result.fileless {
			next = tracker.Fileless
		}
		j.memory.absentSince = time.Time{}
		c.EndRotation(next, j.memory.guardUntil)
		w.config.Queues.Monitor.Wake(c)
		w.config.Prune(c)
	}
	return result.err
}

// start begins an attempt, and reports whether it ended within workerWait. If not, it queues the container when it ends.
func (w *Workers) start(ctx context.Context, c *tracker.Container, j *job) bool {
	late, done, gaveUp := make(chan outcome, 1), make(chan struct{}), make(chan struct{})
	j.late = late
	w.attempts.Go(func() {
		// A rotation that has begun is finished, even on shutdown.
		a := attempt{config: w.config, container: c, memory: &j.memory}
		late <- a.run(context.WithoutCancel(ctx))
		select {
		case done <- struct{}{}:
		case <-gaveUp:
			w.Add(c)
		}
	})
	select {
	case <-done:
		return true
	case <-time.After(workerWait):
		close(gaveUp)
		return false
	}
}
