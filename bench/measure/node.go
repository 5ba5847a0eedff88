package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

const (
	fullNode = 110
	// kubeletCalls is one listing, and one status for each container, every 10 s.
	kubeletCalls = (1 + fullNode) / 10.0
)

// benchNode measures the agent as the chart installs it, with collection, reports and probes, on a full node.
func benchNode(t program.T) {
	cluster.ConfigureKubelet(t, cluster.KeepAll)
	chart.Install(t, "{agent: {config: {containerLogMaxFiles: 1000}}}")
	pod := chart.Pods(t, chart.Agent)[0]
	loud := cluster.Loads("loud", 4, "-rate=6", "-for=1m")
	all := slices.Concat(loud, cluster.Loads("chatty", fullNode-len(loud), "-per-second=10", "-for=1m"))
	cluster.StartLoads(t, all...)
	time.Sleep(30 * time.Second) // For the pods' start to be over, and reported.

	// Long enough for the report that is written even if nothing changed.
	silent := costOf(t, pod, func() { time.Sleep(6 * time.Minute) })
	busy := costOf(t, pod, func() {
		cluster.Release(t, all...)
		time.Sleep(time.Minute)
	})
	largest, _ := lines.Ratios(limit, cluster.WholeFiles(t, lines.Read, all...))

	costTable()
	silent.row("110 silent pods")
	busy.row("106 pods at ten lines a second, and 4 at 6 MiB/s")
	fmt.Println()
	atMost("silent: percent of a core", 100*silent.cores, 0.2)
	atMost("silent: peak resident MiB", mib(silent.usage.PeakResident), 32)
	atMost("silent: CRI calls over the kubelet rotator's", silent.criCalls/kubeletCalls, 0.1)
	atMost("busy: largest file over the limit", largest, 1)
	atMost("busy: peak resident MiB", mib(busy.usage.PeakResident), 48)
}
