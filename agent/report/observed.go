package report

import (
	"cmp"
	"slices"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/rotator"
)

const maxObserved = 10

// observed returns what an agent that only observes has to say.
func observed(rotation rotator.Status) *nodeapi.Observed {
	observed := &nodeapi.Observed{WouldDropBytes: rotation.WouldDropBytes}
	var affected []nodeapi.ObservedContainer
	for _, status := range rotation.Containers {
		c := nodeapi.ObservedContainer{
			Namespace: status.Pod.Namespace, Pod: status.Pod.Name, Container: status.Name,
			LargestFileBytes: status.LargestFileBytes, LimitBytes: status.LimitBytes, WouldDropBytes: status.WouldDropBytes,
		}
		observed.LargestFilePercent = max(observed.LargestFilePercent, percentOfLimit(c))
		over := c.LargestFileBytes > c.LimitBytes
		if over {
			observed.ContainersOverLimit++
		}
		if over || c.WouldDropBytes > 0 {
			affected = append(affected, c)
		}
	}
	slices.SortStableFunc(affected, func(a, b nodeapi.ObservedContainer) int {
		return cmp.Or(cmp.Compare(percentOfLimit(b), percentOfLimit(a)), cmp.Compare(b.WouldDropBytes, a.WouldDropBytes))
	})
	observed.Containers, observed.ContainersOmitted = capped(affected, maxObserved)
	return observed
}

func percentOfLimit(c nodeapi.ObservedContainer) int64 {
	return 100 * c.LargestFileBytes / max(c.LimitBytes, 1)
}
