package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator"
)

// These keep a report to a few dozen KiB, whatever has piled up on the node.
const (
	maxFinished = 100
	maxStale    = 100
	maxLoudest  = 5
	// notableRate is the bytes a second from which a container's appearing among the loudest is news.
	notableRate = 100 << 10
)

// describe turns a survey into the report's lists and totals.
func describe(state node.State, items []node.Item, whyStill func(node.Item) string) (status nodeapi.Status) {
	logBytes := map[logdir.RunID]int64{}
	for _, logs := range state.Logs {
		for _, r := range logs.Runs {
			logBytes[r.ID] = r.Bytes
			status.Totals.LogBytes += r.Bytes
		}
	}

	var finished []node.Container
	for _, c := range state.Containers {
		switch {
		case c.Pod.UID == "":
		case c.State == cri.Running:
			status.Totals.RunningContainers++
		case c.Exit.State == cri.Exited:
			finished = append(finished, c)
		}
	}
	slices.SortFunc(finished, func(a, b node.Container) int {
		return cmp.Or(b.Ended().Compare(a.Ended()), cmp.Compare(a.ID, b.ID))
	})
	status.Totals.FinishedContainers = len(finished)
	finished, status.FinishedContainersOmitted = capped(finished, maxFinished)
	for _, c := range finished {
		status.FinishedContainers = append(status.FinishedContainers, nodeapi.FinishedContainer{
			Namespace: c.Pod.Namespace, Pod: c.Pod.Name, Container: c.Name, Attempt: c.Attempt,
			ExitCode: c.Exit.ExitCode, Reason: c.Exit.Reason, FinishedAt: toSecond(c.Exit.FinishedAt),
			LogBytes: logBytes[c.RunID()],
		})
	}

	var stale []nodeapi.StaleObject
	for _, it := range items {
		if it.Stale {
			status.Totals.StaleBytes += it.Bytes
			stale = append(stale, nodeapi.StaleObject{
				Kind: it.Kind, Namespace: it.Pod.Namespace, Pod: it.Pod.Name, Name: it.Name,
				Bytes: it.Bytes, Since: toSecond(it.Since), Reason: whyStill(it),
			})
		}
	}
	slices.SortStableFunc(stale, func(a, b nodeapi.StaleObject) int { return cmp.Compare(b.Bytes, a.Bytes) })
	status.Totals.StaleObjects = len(stale)
	status.StaleObjects, status.StaleObjectsOmitted = capped(stale, maxStale)
	return status
}

// loudest puts the loud containers first, so that one that pauses during its flood stays in the list.
func loudest(fastestFirst []rotator.ContainerStatus) (kept []nodeapi.LoudContainer, omitted int) {
	var loud, others []nodeapi.LoudContainer
	for _, c := range fastestFirst {
		entry := nodeapi.LoudContainer{
			Namespace: c.Pod.Namespace, Pod: c.Pod.Name, Container: c.Name,
			BytesPerSecond: int64(c.BytesPerSecond), LogBytes: c.Bytes, Loud: c.Loud,
		}
		if c.Loud {
			loud = append(loud, entry)
		} else {
			others = append(others, entry)
		}
	}
	return capped(append(loud, others...), maxLoudest)
}

func capped[T any](list []T, limit int) (kept []T, omitted int) {
	return list[:min(len(list), limit)], max(len(list)-limit, 0)
}

func toSecond(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

// sameFindings ignores sizes, rates and messages. They drift all the time, and every node would write at every interval.
func sameFindings(a, b nodeapi.Status) bool { return slices.Equal(findings(a), findings(b)) }

func findings(s nodeapi.Status) []string {
	facts := []string{fmt.Sprintln(s.Version, s.DryRun, s.Totals.FinishedContainers, s.Totals.StaleObjects, s.Totals.CollectedObjects)}
	facts = append(facts, fmt.Sprintln(s.Limits, s.KubeletPeak))
	if o := s.Observed; o != nil {
		// In whole multiples of the limit, since a file grows all the time.
		facts = append(facts, fmt.Sprintln(o.ContainersOverLimit, o.LargestFilePercent/100, o.WouldDropBytes > 0))
	}
	for _, c := range s.Conditions {
		facts = append(facts, fmt.Sprintln(c.Type, c.Status, c.Reason))
	}
	for _, c := range s.FinishedContainers {
		facts = append(facts, fmt.Sprintln(c.Namespace, c.Pod, c.Container, c.Attempt, c.FinishedAt.Unix()))
	}
	for _, o := range s.StaleObjects {
		facts = append(facts, fmt.Sprintln(o.Kind, o.Name, o.Reason))
	}
	for _, c := range s.LoudestContainers {
		if c.Loud || c.BytesPerSecond >= notableRate {
			facts = append(facts, fmt.Sprintln(c.Namespace, c.Pod, c.Container, c.Loud))
		}
	}
	slices.Sort(facts)
	return facts
}
