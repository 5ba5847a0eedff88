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
	fleet    = 5000
	// kubeletCalls is one listing, and one status for each container, every 10 s.
	kubeletCalls = (1 + fullNode) / 10.0
)

// cost is what the agent used in a span of time.
type cost struct {
	span time.Duration
	// cores is a share of one core, and the calls are a second's.
	cores, criCalls, apiCalls float64
	usage                     program.Usage
}

func costOf(t program.T, pod chart.Pod, during func()) cost {
	pid := containerPID(t, pod)
	c := cost{criCalls: -pod.Metric(t, "sweepd_cri_requests_total"), apiCalls: -pod.Metric(t, "sweepd_agent_api_requests_total")}
	start, before := time.Now(), program.UsageOf(t, pid)
	during()
	c.span, c.usage = time.Since(start), program.UsageOf(t, pid)
	c.cores = (c.usage.CPU - before.CPU).Seconds() / c.span.Seconds()
	c.criCalls = (c.criCalls + pod.Metric(t, "sweepd_cri_requests_total")) / c.span.Seconds()
	c.apiCalls = (c.apiCalls + pod.Metric(t, "sweepd_agent_api_requests_total")) / c.span.Seconds()
	return c
}

func costTable() {
	table("The node", "For", "CPU, of one core", "Resident", "Peak", "CRI calls in 10 s", "API calls in an hour", fmt.Sprint("API calls a second from ", fleet, " such nodes"))
}

func (c cost) row(what string) {
	row(what, c.span.Round(time.Second).String(), fmt.Sprintf("%.2f%%", 100*c.cores), fmt.Sprintf("%.1f MiB", mib(c.usage.Resident)), fmt.Sprintf("%.1f MiB", mib(c.usage.PeakResident)),
		fmt.Sprintf("%.1f", 10*c.criCalls), fmt.Sprintf("%.0f", 3600*c.apiCalls), fmt.Sprintf("%.0f", fleet*c.apiCalls))
}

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
