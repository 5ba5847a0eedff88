package main

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

const otherProcesses = 2000

// benchTracking measures what trackReaders adds to the agent's CPU on a full, silent node. The collector is
// OpenTelemetry, which opens every file anew five times a second.
func benchTracking(t program.T) {
	span := runLength(t, 40*time.Second)
	loads := cluster.Loads("silent", fullNode, fmt.Sprint("-early=", earlyLines))
	cluster.StartLoads(t, loads...)
	// They end with the cluster.
	crowd := program.Start(t, "sh", "-c", fmt.Sprintf("for i in $(seq %d); do busybox sleep 3600 2>&- & done; echo started >&2", otherProcesses))
	crowd.Log.Await(t, "started")
	collector := readers.Start(t, readers.OpenTelemetry, loads[0].Live(t), readers.Options{AllPods: true})
	program.Eventually(t, time.Minute, func() error {
		if got := collector.Delivered() + collector.Duplicated(); got < fullNode*earlyLines {
			return fmt.Errorf("the collector has read %d lines of %d", got, fullNode*earlyLines)
		}
		return nil
	})

	table(fmt.Sprintf("%d silent pods, a collector and %d other processes", fullNode, otherProcesses), "CPU, of one core", "Resident")
	var added []float64
	for range runCount(t, 1) {
		off := percentOfCore(t, false, span, collector.Name)
		added = append(added, percentOfCore(t, true, span, collector.Name)-off)
	}
	fmt.Println()
	atMost("percent of a core that tracking adds, median", median(added), 0.02)
}

// percentOfCore measures a new agent once its start is over, and prints a row.
func percentOfCore(t program.T, track bool, span time.Duration, collector string) float64 {
	agent := cluster.StartAgent(t, fmt.Sprintf("%strackReaders: %t", defaultLimits, track))
	time.Sleep(10 * time.Second)
	start, before := time.Now(), program.UsageOf(t, agent.PID())
	time.Sleep(span)
	after := program.UsageOf(t, agent.PID())
	percent := 100 * (after.CPU - before.CPU).Seconds() / time.Since(start).Seconds()

	page, err := program.Get(agent.URL() + "/metrics")
	program.Must(t, err)
	if found := strings.Contains(page, fmt.Sprintf("reader=%q", collector)); found != track {
		t.Fatalf("with trackReaders: %t, the metrics name the collector: %t", track, found)
	}
	agent.Stop(syscall.SIGTERM)
	row(fmt.Sprintf("`trackReaders: %t`", track), fmt.Sprintf("%.3f%%", percent), fmt.Sprintf("%.1f MiB", mib(after.Resident)))
	return percent
}
