package tracker

import (
	"slices"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

func TestAFloodIsAnnouncedOnceForEachEpisode(t *testing.T) {
	const rate = 1000
	type stretch struct {
		seconds int
		bytes   int64
	}
	for name, test := range map[string]struct {
		output []stretch
		// loudAt are the seconds at which it becomes loud.
		loudAt []int
	}{
		"just below":                     {[]stretch{{300, 990}}, nil},
		"just above":                     {[]stretch{{300, 1100}}, []int{30}},
		"a burst":                        {[]stretch{{10, 50_000}, {100, 0}}, nil},
		"a burst, and then a trickle":    {[]stretch{{1, 20_000}, {100, 700}}, nil},
		"a flood with a pause":           {[]stretch{{40, 2500}, {10, 0}, {60, 2500}}, []int{30}},
		"a flood that stutters at first": {[]stretch{{1, 2500}, {5, 0}, {60, 2500}}, []int{30}},
		"two floods":                     {[]stretch{{40, 2500}, {60, 0}, {60, 2500}}, []int{30, 130}},
		"a flood after ordinary lines":   {[]stretch{{100, 10}, {60, 2500}}, []int{130}},
	} {
		start := time.Now()
		c := &Container{state: State{Phase: Watched, Live: Gauge{at: start.Add(-time.Second)}}}
		c.setPolicy(policy{loudRate: rate, loudAfter: 30 * time.Second})
		var loudAt []int
		file, second := logdir.File{Inode: 1}, 0
		for _, s := range test.output {
			for range s.seconds {
				now := start.Add(time.Duration(second) * time.Second)
				before := c.State().Flood
				file.Size += s.bytes
				if after, _ := c.Observe(file, now); after.Flood.IsLoud(now) && !before.IsLoud(now) {
					loudAt = append(loudAt, second)
				}
				second++
			}
		}
		if !slices.Equal(loudAt, test.loudAt) {
			t.Errorf("%s: loud at %v, want %v", name, loudAt, test.loudAt)
		}
	}
}
