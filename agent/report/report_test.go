package report

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/rotator"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func TestListsAreCappedAndSayWhatTheyLeaveOut(t *testing.T) {
	var state node.State
	var items []node.Item
	for i := range 130 {
		state.Containers = append(state.Containers, node.Container{
			Container: cri.Container{Pod: cri.Pod{UID: "u"}, Attempt: i},
			Exit:      cri.Status{State: cri.Exited, FinishedAt: noon.Add(time.Duration(i) * time.Second)},
		})
		items = append(items, node.Item{Stale: i < 120, Bytes: int64(i)})
	}
	status := describe(state, items, func(node.Item) string { return dryRun })
	got := []int{
		len(status.FinishedContainers), status.FinishedContainersOmitted, status.Totals.FinishedContainers,
		status.FinishedContainers[0].Attempt,
		len(status.StaleObjects), status.StaleObjectsOmitted, int(status.StaleObjects[0].Bytes),
	}
	if diff := cmp.Diff([]int{100, 30, 130, 129, 100, 20, 119}, got); diff != "" {
		t.Error(diff)
	}
}

func TestALoudContainerIsListedBeforeFasterOnes(t *testing.T) {
	var containers []rotator.ContainerStatus
	for i, pod := range []string{"a", "b", "c", "d", "e", "f", "g"} {
		containers = append(containers, rotator.ContainerStatus{Pod: cri.Pod{Name: pod}, BytesPerSecond: float64(10 - i), Loud: pod == "c" || pod == "g"})
	}
	kept, omitted := loudest(containers)
	var pods string
	for _, c := range kept {
		pods += c.Pod
	}
	if pods != "cgabd" || omitted != 2 {
		t.Errorf("listed %s and omitted %d", pods, omitted)
	}
}

func TestTheStartAndTheEndOfAFloodAreChangedFindings(t *testing.T) {
	with := func(rate int64, loud bool) nodeapi.Status {
		return nodeapi.Status{LoudestContainers: []nodeapi.LoudContainer{{Pod: "web", BytesPerSecond: rate, Loud: loud}}}
	}
	for _, rate := range []int64{0, 2 << 20} {
		if sameFindings(with(rate, false), with(rate, true)) {
			t.Errorf("at %d bytes a second, a change of loud would not be written", rate)
		}
	}
	if !sameFindings(with(0, true), with(2<<20, true)) {
		t.Error("a change of rate during a flood would be written")
	}
}
