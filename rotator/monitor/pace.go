package monitor

import (
	"time"

	"github.com/sweepd/sweepd/rotator/reopen"
	"github.com/sweepd/sweepd/rotator/retention"
)

const (
	// worstRate is what any container is assumed able to start writing at any
	// moment, in bytes a second: about twice what containerd can take.
	worstRate = 128 << 20
	// leastLead is how long before a file would reach its limit it is rotated while reopens are quick.
	// One takes 2 ms, and up to 100 ms on a saturated node.
	leastLead = 140 * time.Millisecond
	mostLead  = 2 * time.Second
	// On such a node they take 20 ms on average, and a rare one 400 ms. The spare time for that follows the mean,
	// since one slow reopen does not make a node saturated.
	sparePerMean, mostSpare = 16, 250 * time.Millisecond
	// readerLead leaves a reader that polls five times a second the time to catch up, even on a busy node.
	readerLead = 600 * time.Millisecond
	// reserve is the share of the limit that is left for a sudden burst.
	reserve = 0.05
	// leastFill keeps a flood from turning into a stream of tiny files. While reopens are slow, leastSlowFill applies.
	leastFill     = 0.4
	leastSlowFill = 0.25

	shortestPause = 2 * time.Millisecond
	longestPause  = time.Second
	// nearTime is how long before a rotation no check is skipped.
	nearTime = 30 * time.Second
)

// pace says when one file is to be checked and rotated.
type pace struct {
	limit int64
	// rate is in bytes a second.
	rate    float64
	reopens reopen.Recent
	// awaitsRead is true if the rotation is to follow a read.
	awaitsRead bool
}

func (p pace) lead() time.Duration {
	spare := min(sparePerMean*p.reopens.Mean, mostSpare)
	return min(max(leastLead, p.reopens.Slowest*5/4+spare), mostLead)
}

// rotateAt returns the size at which the file is due.
func (p pace) rotateAt() int64 {
	lead, fill := p.lead(), leastFill
	if p.reopens.Slowest*5/4 > leastLead {
		fill = leastSlowFill
	}
	if p.awaitsRead {
		lead += readerLead
	}
	return int64(max(fill*float64(p.limit), (1-reserve)*float64(p.limit)-p.rate*lead.Seconds()))
}

// forcedAt returns the size at which no reader is waited for: the file must be compressed before it passes the total.
func (p pace) forcedAt(total int64) int64 {
	margin := int64(p.rate * (p.lead() + retention.CompressAhead).Seconds())
	return total - min(max(margin, total/20), total/4)
}

// checkIn returns how long a file can be left alone: not long enough to pass its
// limit at the worst rate, nor to pass rotateAt by much at its present one.
func (p pace) checkIn(size int64) time.Duration {
	seconds := float64(p.limit-size) / max(worstRate, 2*p.rate)
	if p.rate > 0 {
		seconds = min(seconds, float64(p.rotateAt()-size)/p.rate)
	}
	return max(shortestPause, time.Duration(min(seconds, longestPause.Seconds())*float64(time.Second)))
}

func (p pace) isNear(size int64, rate float64) bool {
	return float64(p.rotateAt()-size) <= rate*nearTime.Seconds()
}

// postponedPause returns how long to leave a due file alone. At first it is short, to rotate just after the next read.
func postponedPause(waited time.Duration) time.Duration {
	return min(max(waited/20, 5*time.Millisecond), 50*time.Millisecond)
}
