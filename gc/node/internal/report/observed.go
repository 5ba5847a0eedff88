package report

import (
	"cmp"
	"slices"

	"github.com/sweepd/sweepd/agent/nodeapi"
)

const maxObserved = 10

// Summarize returns what an agent that only observes has to say of these containers.
func Summarize(containers []nodeapi.ObservedContainer, wouldDropBytes int64) *nodeapi.Observed {
	observed := &nodeapi.Observed{WouldDropBytes: wouldDropBytes}
	var affected []nodeapi.ObservedContainer
	for _, c := range containers {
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
