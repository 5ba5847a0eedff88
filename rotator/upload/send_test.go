package upload

import (
	"testing"
	"time"

	"github.com/sweepd/sweepd/logstore/bucket"
)

func TestOnlyAnUploadThatRanOutOfTimeWhileMovingIsPackedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		size             int64
		took, stoodStill time.Duration
		want             bool
	}{
		"a slow network":           {largestSpool, bucket.PutTimeout, time.Second, true},
		"a server that hangs":      {largestSpool, bucket.PutTimeout, time.Minute, false},
		"a refusal":                {largestSpool, time.Second, 0, false},
		"a pack of the least size": {smallestSpool, bucket.PutTimeout, time.Second, false},
	} {
		if got := isTooSlow(c.size, c.took, c.stoodStill); got != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}
