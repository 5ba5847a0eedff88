package nodeapi

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func enabledEvents() *Events {
	events := NewEvents()
	events.SetEnabled(true)
	return events
}

func TestEventsAreRateLimited(t *testing.T) {
	events, admitted := enabledEvents(), 0
	for i := range 100 {
		if events.Record(gc.Event{Object: PodObject(cri.Pod{Name: "p", UID: fmt.Sprint(i)}), Reason: "LogsDropped"}, noon) {
			admitted++
		}
	}
	if admitted != eventBurst {
		t.Errorf("%d Events of a flood passed", admitted)
	}
	var got []bool
	for _, later := range []time.Duration{0, eventRepeat - time.Second, eventRepeat} {
		got = append(got, events.Record(gc.Event{Object: NodeObject("node-a"), Reason: "RotationFailing"}, noon.Add(later)))
	}
	if diff := cmp.Diff([]bool{true, false, true}, got); diff != "" {
		t.Error(diff)
	}
}

func TestOneNamespaceCannotUseUpTheNews(t *testing.T) {
	events := enabledEvents()
	announce := func(namespace string) (admitted int) {
		pod := PodObject(cri.Pod{Namespace: namespace, Name: "p", UID: namespace})
		for i := range 100 {
			if events.RecordNews(gc.Event{Object: pod, Reason: "LogLimitsChanged", Message: fmt.Sprint(i)}, noon) {
				admitted++
			}
		}
		return admitted
	}
	got := []int{announce("a"), announce("b"), announce("c")}
	if diff := cmp.Diff([]int{eventBurst, eventBurst, 0}, got); diff != "" {
		t.Error(diff)
	}
}
