package tracker

import (
	"math"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	burstWindow  = 100 * time.Millisecond
	steadyWindow = 5 * time.Second
)

// Gauge follows the growth of a live file.
type Gauge struct {
	// Inode is zero when no file is known.
	Inode uint64
	Size  int64
	// FirstWrite is when the file got its first line, or zero.
	FirstWrite time.Time
	// Written counts the bytes of all the run's files, and Largest is the largest that was seen.
	Written, Largest int64
	// Burst is the rate of the last moments, in bytes a second.
	Burst float64

	rate float64
	at   time.Time
}

// Observe takes in how the file looks now, and returns by how much it grew.
func (g *Gauge) Observe(file logdir.File, now time.Time) (growth int64) {
	growth = file.GrowthSince(logdir.File{Inode: g.Inode, Size: g.Size})
	elapsed := now.Sub(g.at)
	g.Burst = smooth(g.Burst, growth, elapsed, burstWindow)
	g.rate = smooth(g.rate, growth, elapsed, steadyWindow)
	switch {
	case file.Size == 0:
		g.FirstWrite = time.Time{}
	case file.Inode != g.Inode || g.Size == 0:
		g.FirstWrite = now
	}
	g.Inode, g.Size, g.at = file.Inode, file.Size, now
	g.Written += growth
	g.Largest = max(g.Largest, file.Size)
	return growth
}

// Differs reports whether the file has changed since it was observed.
func (g Gauge) Differs(file logdir.File) bool { return file.Inode != g.Inode || file.Size != g.Size }

// Rate returns the average of the last few seconds, in bytes a second.
func (g Gauge) Rate(now time.Time) float64 { return smooth(g.rate, 0, now.Sub(g.at), steadyWindow) }

// HighRate returns the higher of that and the rate of the last moments.
func (g Gauge) HighRate(now time.Time) float64 {
	return max(g.Rate(now), smooth(g.Burst, 0, now.Sub(g.at), burstWindow))
}

// smooth moves an average rate toward that of bytes written in elapsed, forgetting what is older than about window.
func smooth(rate float64, bytes int64, elapsed, window time.Duration) float64 {
	if elapsed <= 0 {
		return rate + float64(bytes)/window.Seconds()
	}
	weight := -math.Expm1(-elapsed.Seconds() / window.Seconds())
	return rate + weight*(float64(bytes)/elapsed.Seconds()-rate)
}
