package nodeobjects

import (
	"testing"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/policy"
)

func TestJudge(t *testing.T) {
	orphan := object{node: "a"}
	byDefault, kept := policy.Decision{By: policy.Defaults}, policy.Decision{By: policy.Nobody, Reason: "keep"}
	for want, got := range map[gc.Verdict]gc.Verdict{
		gc.Keep("marked"):       judge(orphan, byDefault, false, false),
		gc.Remove("node_gone"):  judge(orphan, byDefault, false, true),
		gc.Keep("node_exists"):  judge(orphan, byDefault, true, true),
		gc.Keep("keep"):         judge(orphan, kept, false, true),
		gc.Keep("owned"):        judge(object{node: "a", owned: true}, byDefault, false, true),
		gc.Keep("no_node_name"): judge(object{}, byDefault, false, true),
	} {
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestRefusal(t *testing.T) {
	for _, test := range []struct {
		nodes, objects, stale, percent int
		refused                        bool
	}{
		{0, 1, 1, 50, true}, {0, 1, 1, 0, true},
		{1, 10, 10, 50, false}, {1, 11, 11, 50, true},
		{50, 100, 50, 50, false}, {49, 100, 51, 50, true},
		{1, 100, 100, 100, false}, {1, 100, 100, 0, false},
	} {
		if why := refusal(test.nodes, test.objects, test.stale, test.percent); (why != "") != test.refused {
			t.Errorf("%+v: got %q", test, why)
		}
	}
}
