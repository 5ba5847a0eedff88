package readers

import (
	"slices"
	"time"

	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// pollInterval is how long OpenTelemetry keeps a descriptor.
	pollInterval = 200 * time.Millisecond
	quickest     = pollInterval / 4
	slowest      = 5 * time.Second
	// sampleBytes is how much is written between two samples. A collector that dies gets about that much again.
	sampleBytes = 64 << 10
	// settlingTime is how long a healthy reader takes to leave a rotated file.
	settlingTime = 2 * time.Second
)

// intervalFor returns how often to sample a log that grows by rate bytes a second.
func intervalFor(rate float64) time.Duration {
	for _, interval := range []time.Duration{slowest, time.Second, 500 * time.Millisecond} {
		if rate*interval.Seconds() <= sampleBytes {
			return interval
		}
	}
	return 2 * quickest
}

// nextTick lets the looks at many logs share one wake-up.
func nextTick(now time.Time, interval time.Duration) time.Time {
	return now.Add(interval - time.Duration(now.UnixNano())%interval)
}

// nextLook returns when to look again without news from the monitor, if at all.
func (r *Readers) nextLook(l *log, now time.Time) (time.Duration, bool) {
	state := l.container.State()
	settling := slices.ContainsFunc(l.files, func(f *file) bool { return f.hasLeft() && now.Sub(f.leftAt) < settlingTime })
	feeding := now.Sub(l.catchUp.movedAt) < settlingTime && l.owed > 0
	interval := intervalFor(state.Live.Rate(now))
	if !state.MayRun() {
		interval = slowest
	}
	switch {
	case feeding, l.unexplained(), l.needsSearch(), state.Phase == tracker.Rotating && len(l.followers) > 0:
		return quickest, true
	case settling:
		return 2 * quickest, true
	case len(l.followers) > 0 && interval < time.Second:
		// The monitor checks a file seldom while it is far from its limit.
		return interval, true
	case l.owed > 0 || l.catchUp.isOpen() || len(l.missed) > 0 || l.hidden.isFading():
		return time.Second, true
	case slices.ContainsFunc(l.followers, func(f *follower) bool {
		return !f.behindSince.IsZero() || !f.reader.established || len(f.compressedUnread) > 0
	}):
		return time.Second, true
	case len(l.files) > 1 || len(l.files) == 1 && !l.files[0].isAtRest():
		return time.Second, true
	case state.Phase == tracker.Gone:
		return 0, false
	}
	hasViewer := slices.ContainsFunc(l.followers, func(f *follower) bool { return f.reader.kind.viewer })
	// Until then, a silent container would keep more files than its count.
	awaitsTest := r.node.Settings.Load().CompressionLevel > 0 && slices.ContainsFunc(l.followers, l.awaitsGzipTest)
	return slowest, hasViewer || awaitsTest || now.Before(l.leftToKubeletUntil)
}
