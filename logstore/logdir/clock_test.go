package logdir

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/test/program"
)

func coarseTick(t *testing.T) time.Duration {
	var resolution unix.Timespec
	program.Must(t, unix.ClockGetres(unix.CLOCK_REALTIME_COARSE, &resolution))
	return time.Duration(resolution.Nano())
}

func TestAStampIsAsOldAsTheCoarseClocksLag(t *testing.T) {
	const us = time.Microsecond
	clock := coarseClock{tick: 4000 * us, shown: time.Unix(1000, 0), lag: 3000 * us}
	for stamp, want := range map[time.Duration]time.Duration{
		0: 3000 * us, -8000 * us: -5000 * us, -8002 * us: -5002 * us, -7000 * us: -5000 * us, -4500 * us: -4500 * us,
	} {
		if got := clock.earliest(clock.shown.Add(stamp)).Sub(clock.shown); got != want {
			t.Errorf("a stamp of %s was given at %s or later, want %s", stamp, got, want)
		}
	}
}

func TestTheMeasuredLagIsNeverMoreThanTheRealOne(t *testing.T) {
	tick := coarseTick(t)
	// One measurement in several may meet a late tick.
	clock := measureCoarseClock(tick)
	for range 4 {
		clock.lag = min(clock.lag, measureCoarseClock(tick).lag)
	}
	for end := time.Now().Add(5 * tick); time.Now().Before(end); {
		if stamp, now := coarseNow(), time.Now(); clock.earliest(stamp).After(now.Add(tick / 4)) {
			t.Fatalf("at %s the clock shows %s, and its lag was measured as %s", now, stamp, clock.lag)
		}
	}
}
