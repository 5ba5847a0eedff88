package main

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

const (
	// soakMaxAge is containerLogMaxAge in soakValues.
	soakMaxAge = 2 * time.Minute
	// agingRate is in lines a second. It is so low that only the age limit rotates and drops them.
	agingRate = 10
	// ageTolerance covers the lateness of the pod and of the agent on a busy node.
	ageTolerance = 2 * time.Second
)

// aging follows how far back the log of a quiet pod reaches, in seconds.
type aging struct {
	load cluster.Load
	// shortest counts only from the first drop.
	shortest, longest float64
}

func startAging(t program.T) *aging {
	a := &aging{load: cluster.Load{Name: "aging", Args: []string{fmt.Sprint("-per-second=", agingRate)}}, shortest: math.Inf(1)}
	cluster.StartLoads(t, a.load)
	return a
}

// sample reports whether lines have been dropped.
func (a *aging) sample(t program.T) (dropped bool) {
	var disk lines.Disk
	// A file may be compressed or dropped while it is read.
	program.Eventually(t, time.Minute, func() (err error) {
		disk, err = lines.Read(a.load.Live(t))
		return errors.Join(err, disk.Fault)
	})
	reach := float64(disk.Lines) / agingRate
	a.longest = max(a.longest, reach)
	if disk.First > 1 {
		a.shortest = min(a.shortest, reach)
	}
	return disk.First > 1
}

func (a *aging) judge(t program.T, agent chart.Pod) {
	program.Eventually(t, 2*soakMaxAge, func() error {
		if !a.sample(t) {
			return errors.New("the quiet pod still has its first line")
		}
		return nil
	})
	atMost("seconds that the quiet pod's log reached back, longest", a.longest, (soakMaxAge*3/2 + ageTolerance).Seconds())
	atLeast("seconds that the quiet pod's log reached back, shortest", a.shortest, (soakMaxAge - ageTolerance).Seconds())
	atLeast("bytes dropped for their age", agent.Metric(t, "sweepd_dropped_bytes_total", `reason="max_age"`), 1)
}
