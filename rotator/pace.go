package rotator

import (
	"math"
	"time"
)

const (
	// worstRate is what any container is assumed able to start writing at any
	// moment, in bytes a second: about twice what containerd can take.
	worstRate = 128 << 20
	// leadTime is how long before a file would reach its limit it is rotated.
	// Renaming and reopening take 2 ms, and 60 ms on a saturated node.
	leadTime = 140 * time.Millisecond
	// reserve is the share of the limit that is left for a burst that no rate foretold.
	reserve = 0.05
	// leastFill keeps a flood from turning into a stream of tiny files.
	leastFill = 0.4

	shortestPause = 2 * time.Millisecond
	longestPause  = time.Second

	burstWindow  = 100 * time.Millisecond
	steadyWindow = 5 * time.Second
)

// rotateAt returns the size at which to rotate a file that grows by rate bytes a second.
func rotateAt(limit int64, rate float64) int64 {
	return int64(max(leastFill*float64(limit), (1-reserve)*float64(limit)-rate*leadTime.Seconds()))
}

// lookIn returns how long a file can be left alone: not long enough to pass its
// limit at the worst rate, nor to pass rotateAt by much at its present one.
func lookIn(size, limit int64, rate float64) time.Duration {
	seconds := float64(limit-size) / max(worstRate, 2*rate)
	if rate > 0 {
		seconds = min(seconds, float64(rotateAt(limit, rate)-size)/rate)
	}
	return max(shortestPause, time.Duration(min(seconds, longestPause.Seconds())*float64(time.Second)))
}

// smooth moves an average rate toward that of bytes written in elapsed, forgetting what is older than about window.
func smooth(rate float64, bytes int64, elapsed, window time.Duration) float64 {
	if elapsed <= 0 {
		return rate + float64(bytes)/window.Seconds()
	}
	weight := -math.Expm1(-elapsed.Seconds() / window.Seconds())
	return rate + weight*(float64(bytes)/elapsed.Seconds()-rate)
}
