package rotator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/rotator/tracker"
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
	// WouldDropBytes is what the limits would drop now but for ObserveOnly.
	WouldDropBytes int64
}

// ContainerStatus covers all the runs of a container that the runtime knows.
type ContainerStatus struct {
	Pod  cri.Pod
	Name string
	// Bytes is what its logs take on disk.
	Bytes int64
	// BytesPerSecond is averaged over the last few seconds.
	BytesPerSecond float64
	// Loud is true during a flood: it has written faster than LoudRate for a while.
	Loud bool
	// Readers follow its newest run. Lagging is set while one of them lags.
	Readers int
	Lagging bool
	// Lags has the bytes that each reader has yet to read, in all its runs, by the reader's name.
	Lags map[string]int64
	// LargestFileBytes is the most that a live file of its newest run was seen to have, and LimitBytes the limit for that.
	LargestFileBytes, LimitBytes int64
	// WouldDropBytes is what its own limits would drop now but for ObserveOnly.
	WouldDropBytes int64
}

// Ready returns an error while the runtime does not answer.
func (r *Rotator) Ready() error { return r.tracker.Unreachable(0) }

// Healthy returns an error if a loop has stopped advancing.
func (r *Rotator) Healthy() error { return r.stuck(stuckAfter) }

func (r *Rotator) stuck(limit time.Duration) error {
	slow := 10 * limit // The kubelet can leave files of gigabytes to compress or copy.
	return errors.Join(
		r.tracker.Stuck(limit), r.monitor.Stuck(limit), r.reopener.Stuck(limit), r.pruner.Quick.Stuck(limit), r.budget.Stuck(limit),
		r.readers.Stuck(slow), r.pruner.Slow.Stuck(slow), r.floods.Stuck(slow), r.holds.Stuck(slow),
	)
}

// Status reads memory only.
func (r *Rotator) Status() Status {
	status := Status{RotationFailure: r.tracker.Unreachable(persistsAfter), BudgetFailure: r.budget.Unmet()}
	for _, c := range r.node.Index.All() {
		if err := c.Rotation.FailedFor(persistsAfter); err != nil && status.RotationFailure == nil {
			status.RotationFailure = fmt.Errorf("%s: %w", c.Owner, err)
		}
	}
	lags, summaries := r.lags(), r.summaries()
	status.Containers = slices.Grow(status.Containers, len(summaries))
	for labels, summary := range summaries {
		summary.Lags = lags[labels]
		status.Containers = append(status.Containers, summary.ContainerStatus)
	}
	status.WouldDropBytes = r.wouldDrop(summaries)
	slices.SortFunc(status.Containers, func(a, b ContainerStatus) int {
		return cmp.Or(cmp.Compare(b.BytesPerSecond, a.BytesPerSecond), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Pod.UID, b.Pod.UID), cmp.Compare(a.Name, b.Name))
	})
	return status
}

func (r *Rotator) wouldDrop(summaries map[seriesLabels]summary) (bytes int64) {
	for _, summary := range summaries {
		bytes += summary.WouldDropBytes
	}
	// A budget and a container's own limits would drop the same oldest files first.
	return max(bytes, r.budget.WouldDrop())
}

func (r *Rotator) lags() map[seriesLabels]map[string]int64 {
	lags := map[seriesLabels]map[string]int64{}
	for _, status := range r.readers.Status() {
		labels := labelsOf(status.Container)
		if lags[labels] == nil {
			lags[labels] = map[string]int64{}
		}
		lags[labels][status.Reader] += status.LagBytes
	}
	return lags
}

// summary describes a container's newest run, and has the bytes of all its runs.
type summary struct {
	ContainerStatus
	newest *tracker.Container
}

// seriesLabels are a container's namespace, pod and name.
type seriesLabels [3]string

func labelsOf(c *tracker.Container) seriesLabels {
	return seriesLabels{c.Owner.Pod.Namespace, c.Owner.Pod.Name, c.Owner.Name}
}

// summaries merges pods of the same name too, since their metrics have the same labels.
func (r *Rotator) summaries() map[seriesLabels]summary {
	containers, now := r.node.Index.All(), time.Now()
	summaries := make(map[seriesLabels]summary, len(containers))
	for _, c := range containers {
		labels, state := labelsOf(c), c.State()
		s, known := summaries[labels]
		s.Bytes += state.History.Bytes + state.Live.Size
		s.WouldDropBytes += state.History.WouldDrop
		if !known || c.CreatedAt.After(s.newest.CreatedAt) {
			s.newest = c
			s.Pod, s.Name = c.Owner.Pod, c.Owner.Name
			s.BytesPerSecond = state.Live.Rate(now)
			s.Loud = state.Flood.IsLoud(now)
			s.Readers, s.Lagging = 0, state.Reading.Lagging
			if state.MayRun() {
				s.Readers = state.Reading.Readers
			}
			s.LargestFileBytes, s.LimitBytes = state.Live.Largest, state.Limits.MaxSize
		}
		summaries[labels] = s
	}
	return summaries
}
