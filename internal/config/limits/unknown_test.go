package limits

import (
	"testing"

	"github.com/sweepd/sweepd/internal/config/units"
)

func TestWhatSweepdRotatesIsBoundedWhileTheKubeletsLimitsAreUnknown(t *testing.T) {
	const gi = int64(units.Gi)
	unknown := Limits{MaxSize: int64(UnknownSize), MaxFiles: UnknownFiles}
	for name, test := range map[string]struct {
		node        Limits
		annotations map[string]string
		want        int64
	}{
		"nothing is set":     {unknown, nil, unknown.Total()},
		"a size is set":      {Limits{MaxSize: 1 << 20, MaxFiles: UnknownFiles}, nil, gi},
		"a large size":       {Limits{MaxSize: gi, MaxFiles: UnknownFiles}, nil, 10 * gi},
		"a pod's size":       {unknown, map[string]string{sizeKey: "256Ki"}, gi},
		"and a huge count":   {unknown, map[string]string{sizeKey: "256Ki", filesKey: "1000000"}, gi},
		"and a huge total":   {Limits{MaxSize: int64(UnknownSize), MaxFiles: 3}, map[string]string{sizeKey: "256Ki", totalKey: "1Ti"}, gi},
		"a pod's own limits": {unknown, map[string]string{sizeKey: "1Mi", filesKey: "3"}, 3 << 20},
	} {
		if got, _ := (Policy{Node: test.node}).For(test.annotations, "app"); got.Total() != test.want {
			t.Errorf("%s: got %+v, want a total of %d", name, got, test.want)
		}
	}
}
