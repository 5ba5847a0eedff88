package snapshot

import (
	"slices"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// mostRuns is how many ended runs of a container have their holds noted. A kubelet keeps one or two.
const mostRuns = 4

// journal notes the holds that were carried out, on the container's directory for
// the next agent, and in memory too, since the directory goes with the pod.
type journal struct{ logs logdir.Root }

// keyOf identifies what an annotation asks of a run.
func keyOf(c *tracker.Container, hold tracker.Hold) string {
	if hold.AtExit {
		return hold.For.String() + " " + c.ID
	}
	return hold.For.String()
}

func (j journal) has(c *tracker.Container, key string) bool {
	if c.State().LastHold == key {
		return true
	}
	dir, err := j.logs.Open(c.Dir)
	if err != nil {
		return false
	}
	defer dir.Close()
	if !slices.Contains(dir.LastHolds(), key) {
		return false
	}
	c.SetLastHold(key)
	return true
}

// replace notes a hold in place of all others.
func (j journal) replace(c *tracker.Container, key string) {
	j.change(c, key, func([]string) []string { return []string{key} })
}

// add notes one run's hold beside those of the runs before it.
func (j journal) add(c *tracker.Container, key string) {
	j.change(c, key, func(old []string) []string { return slices.Concat(old[max(len(old)-mostRuns+1, 0):], []string{key}) })
}

func (j journal) clear(c *tracker.Container) {
	j.change(c, "", func([]string) []string { return nil })
}

func (j journal) change(c *tracker.Container, last string, next func(old []string) []string) {
	c.SetLastHold(last)
	dir, err := j.logs.Open(c.Dir)
	if err != nil {
		return
	}
	defer dir.Close()
	old := dir.LastHolds()
	if holds := next(old); !slices.Equal(holds, old) {
		dir.SetLastHolds(holds)
	}
}
