package main

import (
	"fmt"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// benchRestart measures how soon rotation resumes, after an outage long enough for every backoff to reach its cap.
func benchRestart(t program.T) {
	agent := cluster.StartAgent(t, "containerLogMaxSize: 256Ki")
	cluster.StartLoads(t, cluster.Load{Name: "loud", Args: []string{"-rate=6"}})
	agent.AwaitMetric(1, "sweepd_rotations_total")
	cluster.Stop(t, "containerd")
	time.Sleep(15 * time.Second)

	rotations, start := agent.Metric("sweepd_rotations_total"), time.Now()
	cluster.Start(t, "containerd")
	// The first may only complete one that the kill cut short.
	agent.AwaitMetric(rotations+2, "sweepd_rotations_total")
	fmt.Println("containerd was killed, and started again 15 s later.")
	fmt.Println()
	atMost("seconds from its start to the second rotation", time.Since(start).Seconds(), 5)
}
