package limits

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAnnotations(t *testing.T) {
	const mi = 1 << 20
	node := Limits{MaxSize: 10 * mi, MaxFiles: 5}
	strict, generous := Policy{Node: node}, Policy{Node: node, SizeCeiling: 50 * mi, FilesCeiling: 20}
	aging := Policy{Node: Limits{10 * mi, 5, time.Hour, 0}}
	tiny := Policy{Node: Limits{64 << 10, 5, 0, 0}}
	for _, test := range []struct {
		policy Policy
		// annotations are written KEY=VALUE, after sweepd.io/log-max-.
		annotations string
		want        Limits
		complaint   string
	}{
		{strict, "", node, ""},
		{strict, "size=1Mi files=2 age=2d", Limits{mi, 2, 48 * time.Hour, 0}, ""},
		{strict, "size=10Mi files=5 age=0s", node, ""},
		{strict, "size=1Mi size.app=2Mi size.other=3Mi files.other=x", Limits{2 * mi, 5, 0, 0}, ""},
		{generous, "size=50Mi files=20", Limits{50 * mi, 20, 0, 0}, ""},
		{strict, "total-size=50Mi", Limits{10 * mi, 5, 0, 50 * mi}, ""},
		{strict, "total-size=8Mi", Limits{2 * mi, 5, 0, 8 * mi}, ""},
		{strict, "total-size=1Gi", Limits{10 * mi, 5, 0, 50 * mi}, "ceiling, so 50Mi applies"},
		{generous, "total-size=1Gi", Limits{10 * mi, 5, 0, 1000 * mi}, "ceiling, so 1000Mi applies"},
		{strict, "total-size=1Ki", Limits{256 << 10, 5, 0, mi}, "lowest allowed, so 1Mi applies"},
		{aging, "age=1m", Limits{10 * mi, 5, time.Minute, 0}, ""},

		{strict, "size=11Mi", node, "sweepd.io/log-max-size: 11Mi is above this node's ceiling, so 10Mi applies"},
		{strict, "files=6", node, "ceiling, so 5 applies"},
		{generous, "size.app=1Ti", Limits{50 * mi, 5, 0, 0}, "log-max-size.app: 1Ti is above this node's ceiling, so 50Mi applies"},
		{generous, "files=21", Limits{10 * mi, 20, 0, 0}, "ceiling, so 20 applies"},
		{aging, "age=2h", aging.Node, "ceiling, so 1h applies"},

		{strict, "size=1Ki", Limits{256 << 10, 5, 0, 0}, "lowest allowed, so 256Ki applies"},
		{strict, "files=1", Limits{10 * mi, 2, 0, 0}, "lowest allowed, so 2 applies"},
		{strict, "age=1ms", Limits{10 * mi, 5, time.Second, 0}, "lowest allowed, so 1s applies"},
		{tiny, "size=1Ki", tiny.Node, "lowest allowed, so 64Ki applies"},

		{strict, "size=0", node, "cannot turn a limit off"},
		{aging, "age=0", aging.Node, "cannot turn a limit off"},
		{strict, "size=1MB files=3", Limits{10 * mi, 3, 0, 0}, "did you mean 1Mi; the node's limit applies"},
		{strict, "size=1Mi size.app=", node, "not a size"},
		{strict, "files=-3", node, "not a number of files"},
		{strict, "age=-1h", node, "negative"},
		{strict, "age=" + strings.Repeat("1s", 1000), node, "longer than 64 characters"},
		{strict, "sise=1Mi", node, "sweepd.io/log-max-sise is not known"},
	} {
		annotations := map[string]string{"sweepd.io/keep": "true", "log-level": "debug"}
		for pair := range strings.FieldsSeq(test.annotations) {
			key, value, _ := strings.Cut(pair, "=")
			annotations["sweepd.io/log-max-"+key] = value
		}
		got, complaints := test.policy.For(annotations, "app")
		if said := fmt.Sprint(errors.Join(complaints...)); got != test.want || len(complaints) != min(len(test.complaint), 1) || !strings.Contains(said, test.complaint) {
			t.Errorf("%.60s: got %+v and %s, want %+v and %q", test.annotations, got, said, test.want, test.complaint)
		}
	}
}
