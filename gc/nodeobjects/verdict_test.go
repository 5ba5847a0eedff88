package nodeobjects

import (
	"testing"

	"github.com/sweepd/sweepd/gc"
)

func TestJudge(t *testing.T) {
	orphan := object{node: "a"}
	for want, got := range map[gc.Verdict]gc.Verdict{
		gc.Keep("marked"):       judge(orphan, "", false, false),
		gc.Remove("node_gone"):  judge(orphan, "", false, true),
		gc.Keep("node_exists"):  judge(orphan, "", true, true),
		gc.Keep("keep"):         judge(orphan, "keep", false, true),
		gc.Keep("owned"):        judge(object{node: "a", owned: true}, "", false, true),
		gc.Keep("no_node_name"): judge(object{}, "", false, true),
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
