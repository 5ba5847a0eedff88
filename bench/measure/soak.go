package main

import (
	"fmt"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

const (
	soakQuarter = 5 * time.Minute
	soakValues  = `{agent: {config: {containerLogMaxSize: 1Mi, containerLogMaxAge: 2m, nodeLogMaxSize: 100Mi, nodeLogMinFree: 1%,
  archive: {ttl: 1m}, gc: {interval: 10s, minAge: 10s}}}}`
)

// benchSoak has pods come and go for 20 minutes with every feature of the agent on. The first quarter warms it up.
func benchSoak(t program.T) {
	chart.Install(t, soakValues)
	pod := chart.Pods(t, chart.Agent)[0]
	pid := pod.PID(t)
	cluster.StartLoads(t, cluster.Loads("resident", 10)...)

	names := []string{"Resident MiB", "Heap goal MiB", "Descriptors", "Watches", "Goroutines"}
	table(append([]string{"Minutes", "Pods so far"}, names...)...)
	var medians [4][5]float64
	pods := 0
	whole := costOf(t, pod, func() {
		for quarter := range medians {
			var samples [5][]float64
			for end := time.Now().Add(soakQuarter); time.Now().Before(end); {
				loads := cluster.Loads(fmt.Sprint("churn-", pods), 5, "-rate=0.5")
				loads[0].Args = []string{"-lines=10000", "-exit"}
				pods += len(loads)
				cluster.StartLoads(t, loads...)
				cluster.Release(t, loads...)
				time.Sleep(5 * time.Second)
				cluster.DeleteLoads(t, loads...)

				usage := program.UsageOf(t, pid)
				// The goal follows the live heap, so it shows a leak that is still small beside the resident size.
				heapGoal := int64(pod.Metric(t, "go_memstats_next_gc_bytes"))
				for i, value := range []float64{mib(usage.Resident), mib(heapGoal), float64(usage.Descriptors), float64(usage.Watches), pod.Metric(t, "go_goroutines")} {
					samples[i] = append(samples[i], value)
				}
			}
			cells := []string{fmt.Sprint(5*quarter, " to ", 5*quarter+5), fmt.Sprint(pods)}
			for i, values := range samples {
				medians[quarter][i] = median(values)
				cells = append(cells, fmt.Sprintf("%.3g", median(values)))
			}
			row(cells...)
		}
	})
	costTable()
	whole.row("Pods come and go")
	fmt.Println()
	for i, name := range names {
		atMost(name+", last quarter's median over the second's", medians[3][i]/medians[1][i], 1.1)
	}
}
