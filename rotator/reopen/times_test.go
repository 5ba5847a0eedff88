package reopen

import (
	"testing"
	"time"
)

func TestOneSlowRotationStaysTheSlowestButSoonLeavesTheMean(t *testing.T) {
	const quick, slow = 2 * time.Millisecond, 100 * time.Millisecond
	var times Times
	repeat := func(count int, took time.Duration) Recent {
		for range count {
			times.record(took, time.Now())
		}
		return times.Recent()
	}
	repeat(1, slow)
	if recent := repeat(2*meanOf, quick); recent.Slowest < slow/2 || recent.Mean > 2*quick {
		t.Errorf("after quick ones: %+v", recent)
	}
	if recent := repeat(meanOf, slow); recent.Mean < slow/2 {
		t.Errorf("after slow ones: %+v", recent)
	}
}
