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
	// A minute holds one pass of the collector, wherever it starts.
	span := runLength(t, time.Minute)
	cluster.ConfigureKubelet(t, cluster.KeepAll)
	chart.Install(t, "{agent: {config: {containerLogMaxFiles: 1000}}}")
	pod := chart.Pods(t, chart.Agent)[0]
	chatty := cluster.Loads("chatty", fullNode, "-per-second=10")
	cluster.StartLoads(t, chatty...)
	time.Sleep(30 * time.Second) // For the pods' start to be over, and reported.

	costTable()
	var cores, resident, anonymous, criCalls []float64
	var silent cost
	for i := range runCount(t, 3) {
		silent = costOf(t, fmt.Sprint("node-silent-", i+1), pod, func() { time.Sleep(span) })
		silent.row("110 silent pods")
		cores = append(cores, silent.cores)
		resident = append(resident, mib(silent.usage.Resident))
		anonymous = append(anonymous, mib(silent.usage.Anonymous))
		criCalls = append(criCalls, silent.criCalls)
	}

	cluster.Release(t, chatty...)
	printing := costOf(t, "node-printing", pod, func() { time.Sleep(span) })
	printing.row("110 pods at ten lines a second")

	loud := cluster.Loads("loud", 4, "-rate=6", "-for="+(span/2).String())
	cluster.DeleteLoads(t, chatty[:len(loud)]...)
	chatty = chatty[len(loud):]
	cluster.StartLoads(t, loud...)
	busy := costOf(t, "node-busy", pod, func() {
		cluster.Release(t, loud...)
		time.Sleep(span / 2)
	})
	busy.row("106 pods at ten lines a second, and 4 at 6 MiB/s")
	for _, load := range chatty {
		load.Finish(t)
	}
	largest, _ := lines.Ratios(limit, cluster.WholeFiles(t, lines.Read, slices.Concat(loud, chatty)...))

	fmt.Println()
	atMost("silent: percent of a core, median", 100*median(cores), 0.06)
	atMost("silent: anonymous MiB, median", median(anonymous), 10)
	atMost("silent: resident MiB, median", median(resident), 32)
	atMost("silent: peak resident MiB", mib(silent.usage.PeakResident), 32)
	atMost("silent: CRI calls over the kubelet rotator's", median(criCalls)/kubeletCalls, 0.1)
	atMost("ten lines a second: percent of a core", 100*printing.cores, 0.6)
	atMost("busy: largest file over the limit", largest, 1)
	atMost("busy: peak resident MiB", mib(busy.usage.PeakResident), 48)
}
