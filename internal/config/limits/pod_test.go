package limits

import (
	"strings"
	"testing"
	"time"
)

func TestLogsShareHalfOfTheEphemeralStorage(t *testing.T) {
	for name, test := range map[string]struct {
		pod  Pod
		want int64
	}{
		"no limit":                 {Pod{}, 0},
		"alone":                    {Pod{StorageLimit: 600, ContainerStorageLimits: map[string]int64{"app": 600}}, 300},
		"beside a larger one":      {Pod{StorageLimit: 1000, ContainerStorageLimits: map[string]int64{"app": 200, "proxy": 800}}, 100},
		"beside an unlimited one":  {Pod{StorageLimit: 600, ContainerStorageLimits: map[string]int64{"app": 600, "proxy": 0}}, 150},
		"unlimited beside another": {Pod{StorageLimit: 600, ContainerStorageLimits: map[string]int64{"app": 0, "proxy": 600}}, 150},
		"after an init container":  {Pod{StorageLimit: 600, ContainerStorageLimits: map[string]int64{"app": 600, "init": 600}}, 150},
	} {
		if got := test.pod.LogShare("app", 50); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

func TestAShareOnlyLowersLimits(t *testing.T) {
	node := Limits{MaxSize: 10 << 20, MaxFiles: 5}
	for share, want := range map[int64]Limits{
		1 << 30: node,
		4 << 20: {MaxSize: 1 << 20, MaxFiles: 5, MaxTotalSize: 4 << 20},
		1:       {MaxSize: 64 << 10, MaxFiles: 5, MaxTotalSize: 256 << 10},
	} {
		if got := node.Within(share); got != want {
			t.Errorf("within %d: got %+v, want %+v", share, got, want)
		}
	}
}

func TestHold(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]struct {
		hold      time.Duration
		complaint string
	}{
		"3d": {3 * day, ""}, " 3 days\n": {3 * day, ""}, "1y": {90 * day, "90d applies"},
		"0": {0, "never or at once"}, "true": {0, "not a duration"}, "3": {0, "no unit"}, "": {0, "not a duration"},
	} {
		hold, err := Hold(map[string]string{holdKey: "1h", holdKey + ".app": text}, "app")
		if hold != want.hold || (err == nil) != (want.complaint == "") || err != nil && !strings.Contains(err.Error(), want.complaint) {
			t.Errorf("%q: got %s, %v, want %+v", text, hold, err, want)
		}
	}
}
