package main

import (
	"fmt"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/s3"
)

// The rule may delete every pod that it matches, since there is one at a time.
// An age limit applies to held logs and to the bucket, so the logs that must last are in a namespace with a longer one.
const soakValues = `
agent:
  config:
    containerLogMaxSize: 1Mi
    containerLogMaxAge: 2m
    namespaceOverrides: [{namespaces: [held], containerLogMaxAge: 1d}]
    nodeLogMaxSize: 100Mi
    nodeLogMinFree: 1%%
    archive: {ttl: 1m}
    gc: {interval: 10s, minAge: 10s}
logAPI: {enabled: true, replicas: 1}
bucket: {url: "s3://%s/sweepd", endpoint: %q, cluster: bench, agentSecret: writer, logAPISecret: reader}
controller:
  enabled: true
  config:
    maxRuleDeletePercent: 0
    rules: [{name: done, resource: pods, namespaces: [default], selector: soak=done, ttl: 1s}]
`

// gauge is a figure that must stay flat.
type gauge struct {
	name string
	read func() float64
}

// benchSoak has pods come and go for 20 minutes with every feature on. The first quarter warms the programs up.
func benchSoak(t program.T) {
	quarter := runLength(t, 5*time.Minute)
	server := s3.StartInCluster(t)
	cluster.Kubectl(t, "create", "namespace", chart.Namespace)
	cluster.Apply(t, s3.Writer.Manifest(chart.Namespace, "writer")+"\n---\n"+s3.Admin.Manifest(chart.Namespace, "reader"))
	chart.Install(t, fmt.Sprintf(soakValues, s3.Bucket, server.Endpoint))
	agent := chart.Pods(t, chart.Agent)[0]
	gauges := soakGauges(t, agent)
	aging := startAging(t)
	pods := startChurn(t, awaitLogAPI(t))
	awaitUploaded(t, agent)
	beforeChurn := program.UsageOf(t, agent.PID(t))
	beside := startBackground(t, pods)

	columns := []string{"Until", "Pods so far"}
	for _, g := range gauges {
		columns = append(columns, g.name)
	}
	table(columns...)
	var medians [4][]float64
	whole := costOf(t, "soak", agent, func() {
		for i := range medians {
			medians[i] = mediansOver(quarter, gauges, func() {
				pods.round(t)
				aging.sample(t)
			})
			cells := []string{(time.Duration(i+1) * quarter).String(), fmt.Sprint(pods.started)}
			for _, value := range medians[i] {
				cells = append(cells, fmt.Sprintf("%.3g", value))
			}
			row(cells...)
		}
	})
	beside.stop()
	costTable()
	whole.row("Pods come and go")
	fmt.Println()
	for i, g := range gauges {
		atMost(g.name+", last quarter's median over the second's", medians[3][i]/medians[1][i], 1.1)
	}
	aging.judge(t, agent)
	beside.judge()
	pods.judge(t, agent)
	judgeRest(t, agent, beforeChurn)
}

// judgeRest shows a leak that the medians cannot tell from a change of pace, since they count the pods that are on their way out.
func judgeRest(t program.T, agent chart.Pod, beforeChurn program.Usage) {
	// slack is for idle connections, and for the watches that a pod has only while it is silent.
	const slack = 3
	pid := agent.PID(t)
	var descriptors, watches int
	for end := time.Now().Add(2 * time.Minute); time.Now().Before(end); time.Sleep(time.Second) {
		usage := program.UsageOf(t, pid)
		descriptors, watches = usage.Descriptors-beforeChurn.Descriptors, usage.Watches-beforeChurn.Watches
		if max(descriptors, watches) <= slack {
			break
		}
	}
	atMost("descriptors at rest, beyond those before the first round", float64(descriptors), slack)
	atMost("watches at rest, beyond those before the first round", float64(watches), slack)
}

func soakGauges(t program.T, agent chart.Pod) []gauge {
	pid := agent.PID(t)
	resident := func(pid int) func() float64 {
		return func() float64 { return mib(program.UsageOf(t, pid).Resident) }
	}
	return []gauge{
		{"Resident MiB", resident(pid)},
		// The goal follows the live heap, so it shows a leak that is still small beside the resident size.
		{"Heap goal MiB", func() float64 { return mib(int64(agent.Metric(t, "go_memstats_next_gc_bytes"))) }},
		{"Descriptors", func() float64 { return float64(program.UsageOf(t, pid).Descriptors) }},
		{"Watches", func() float64 { return float64(program.UsageOf(t, pid).Watches) }},
		{"Goroutines", func() float64 { return agent.Metric(t, "go_goroutines") }},
		{"The log API's resident MiB", resident(chart.Pods(t, "logapi")[0].PID(t))},
		{"The controller's resident MiB", resident(chart.Pods(t, chart.Controller)[0].PID(t))},
	}
}

// mediansOver repeats round for that long, reads the gauges after each, and returns each gauge's median.
func mediansOver(span time.Duration, gauges []gauge, round func()) (medians []float64) {
	samples := make([][]float64, len(gauges))
	for end := time.Now().Add(span); time.Now().Before(end); {
		round()
		for i, g := range gauges {
			samples[i] = append(samples[i], g.read())
		}
	}
	for _, values := range samples {
		medians = append(medians, median(values))
	}
	return medians
}
