package rotator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sweepd/sweepd/cri"
)

const (
	// persistsAfter is longer than a runtime takes to restart.
	persistsAfter = 15 * time.Second
	stuckAfter    = 3 * time.Minute
)

// Status is how the node's logs fare.
type Status struct {
	// Containers are the loudest first.
	Containers []ContainerStatus
	// RotationFailure is set when rotating has failed for a while.
	RotationFailure error
	// BudgetFailure is set while dropping logs cannot meet the node's budget.
	BudgetFailure error
}

// ContainerStatus covers all the runs of a container that the runtime knows.
type ContainerStatus struct {
	Pod  cri.Pod
	Name string
	// Bytes is what its logs take on disk.
	Bytes int64
	// BytesPerSecond is averaged over the last few seconds.
	BytesPerSecond float64
}

// Ready returns an error while the runtime does not answer.
func (r *Rotator) Ready() error { return r.runtime.failedFor(0) }

// Healthy returns an error if a loop has stopped advancing.
func (r *Rotator) Healthy() error {
	return errors.Join(r.monitor.stuck(), r.listings.Stuck(stuckAfter), r.rotations.Stuck(stuckAfter), r.tidyings.Stuck(stuckAfter))
}

// Status reads memory only.
func (r *Rotator) Status() Status {
	status := Status{RotationFailure: r.runtime.failedFor(persistsAfter), BudgetFailure: r.budget.unmet.failedFor(0)}
	for _, c := range r.inventory.all() {
		if err := c.rotation.failedFor(persistsAfter); err != nil && status.RotationFailure == nil {
			status.RotationFailure = fmt.Errorf("%s: %w", c, err)
		}
	}
	for _, u := range r.usages() {
		status.Containers = append(status.Containers, u.ContainerStatus)
	}
	slices.SortFunc(status.Containers, func(a, b ContainerStatus) int {
		return cmp.Or(cmp.Compare(b.BytesPerSecond, a.BytesPerSecond), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Pod.UID+a.Name, b.Pod.UID+b.Name))
	})
	return status
}

// usage is the newest run's figures, with the bytes of all runs.
type usage struct {
	ContainerStatus
	createdAt            time.Time
	live, limit, written int64
}

// usages merges pods of the same name too, since their metrics have the same labels.
func (r *Rotator) usages() map[[3]string]usage {
	usages, now := map[[3]string]usage{}, time.Now()
	for _, c := range r.inventory.all() {
		key, run := [3]string{c.pod.Namespace, c.pod.Name, c.name}, c.usage(now)
		merged, known := usages[key]
		bytes := merged.Bytes + run.Bytes
		if !known || run.createdAt.After(merged.createdAt) {
			merged = run
		}
		merged.Bytes = bytes
		usages[key] = merged
	}
	return usages
}

// condition remembers a failure, and since when there has been one.
type condition struct {
	mu    sync.Mutex
	err   error
	since time.Time
}

func (c *condition) set(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil && err != nil {
		c.since = time.Now()
	}
	c.err = err
}

func (c *condition) failedFor(atLeast time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.since) < atLeast {
		return nil
	}
	return c.err
}
