package logdir

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	// tickPrecision is how closely the moment of a tick is measured, and tickTries how many ticks that may take on a busy node.
	tickPrecision = 100 * time.Microsecond
	tickTries     = 5
)

// coarseClock is the one that stamps files. It moves once a tick, and is behind even then.
type coarseClock struct {
	tick time.Duration
	// shown is a time that it has shown, and lag how far behind it was when it began to.
	shown time.Time
	lag   time.Duration
}

func coarseNow() time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // Linux has always had this clock.
	return time.Unix(now.Unix())
}

// measureCoarseClock spins until the next tick. The lag differs with each boot, and drifts. It is zero if it cannot be told.
func measureCoarseClock(tick time.Duration) coarseClock {
	shown, before := coarseNow(), time.Now()
	for deadline := before.Add(tickTries * tick); before.Before(deadline); {
		next := coarseNow()
		after := time.Now()
		if next.Equal(shown) || after.Sub(before) > tickPrecision {
			shown, before = next, after
			continue
		}
		return coarseClock{tick: tick, shown: next, lag: min(max(before.Sub(next), 0), tick)}
	}
	return coarseClock{tick: tick, shown: shown}
}

// earliest returns the first moment at which a file can have got that stamp. Since Linux 6.13, a stamp can lie between two ticks.
func (c coarseClock) earliest(stamp time.Time) time.Time {
	sinceTick := ((stamp.Sub(c.shown)+tickPrecision)%c.tick+c.tick)%c.tick - tickPrecision
	return stamp.Add(max(c.lag-max(sinceTick, 0), 0))
}
