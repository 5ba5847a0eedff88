package main

import (
	"fmt"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// pairing is a run under the tuned kubelet and the next one, under sweepd. CPU is in seconds for each GiB compressed.
type pairing struct {
	kubelet, ours        collectedResult
	kubeletCPU, agentCPU float64
	floor                floor
}

// benchCollector measures the agent's CPU and its largest file while a real collector reads every container.
func benchCollector(t program.T) {
	count, span := runCount(t, 10), runLength(t, 20*time.Second)
	table("Pair", "Tuned kubelet, CPU s per GiB", "sweepd", "The compressor alone",
		"Compression: kubelet", "sweepd", "The compressor alone", "Lines missed under the kubelet")
	var results []collectedResult
	var overKubelet, overFloor, sizes []float64
	for i := range min(count, 3) {
		p := measurePair(t, i+1, span)
		row(fmt.Sprint(i+1), fmt.Sprintf("%.1f", p.kubeletCPU), fmt.Sprintf("%.2f", p.agentCPU), fmt.Sprintf("%.2f", p.floor.cpuPerGiB),
			fmt.Sprintf("%.1f:1", p.kubelet.ratio()), fmt.Sprintf("%.1f:1", p.ours.ratio()), fmt.Sprintf("%.1f:1", p.floor.ratio),
			fmt.Sprintf("%d of %d", p.kubelet.missed, p.kubelet.printed))
		results = append(results, p.ours)
		overKubelet = append(overKubelet, p.kubeletCPU/p.agentCPU)
		overFloor = append(overFloor, p.agentCPU/p.floor.cpuPerGiB)
		sizes = append(sizes, p.kubelet.ratio()/p.ours.ratio())
	}
	fmt.Printf("\nsweepd's compressed files are %.2f times the size of the kubelet's.\n\n", median(sizes))
	atLeast("the tuned kubelet's CPU per GiB over sweepd's, median", median(overKubelet), 6)
	atMost("sweepd's CPU per GiB over the compressor's alone, median", median(overFloor), 1.3)

	results = append(results, collectInSeries(t, "series", count-len(results), span, noNeighbour)...)
	judgeSizes("with collectors", results)
}

func measurePair(t program.T, number int, span time.Duration) (p pairing) {
	cluster.ConfigureKubelet(t, cluster.KeepAll+tunedKubelet)
	run := startCollected(t, fmt.Sprint("kubelet-", number), span)
	rotating := cpuDuring(t, run, cluster.PID(t, "kubelet"))[0]
	p.kubelet = run.result(t)
	removeLoads(t, run.loads)

	cluster.ConfigureKubelet(t, cluster.KeepAll)
	agent := cluster.StartAgent(t, cluster.KeepAll)
	run = startCollected(t, fmt.Sprint("sweepd-", number), span)
	stopProfile := profile(t, fmt.Sprint("collector-", number), agent.PID())
	spent := cpuDuring(t, run, cluster.PID(t, "kubelet"), agent.PID())
	stopProfile()
	p.ours = run.result(t)
	agent.Stop(syscall.SIGTERM)
	level, _ := config.DefaultAgent().CompressionLevels()
	p.floor = floorOf(t, run.loads[0], level)
	removeLoads(t, run.loads)

	if p.kubelet.compressed == 0 || p.ours.compressed == 0 {
		t.Fatalf("a run of %s is too short: a rotator compressed nothing", span)
	}
	// Beside sweepd the kubelet rotates nothing, which tells what the rest of its work costs.
	p.kubeletCPU = p.kubelet.perGiB(rotating - spent[0])
	p.agentCPU = p.ours.perGiB(spent[1])
	return p
}

// cpuDuring lets the run write, and returns what each process used until the files were compressed.
func cpuDuring(t program.T, run collectedRun, pids ...int) []time.Duration {
	time.Sleep(2 * time.Second) // For the pods' start to be over.
	spent := make([]time.Duration, len(pids))
	for i, pid := range pids {
		spent[i] = -program.UsageOf(t, pid).CPU
	}
	run.write(t)
	time.Sleep(kubeletSettles) // It covers sweepd's delay before it compresses, too.
	for i, pid := range pids {
		spent[i] += program.UsageOf(t, pid).CPU
	}
	run.stopCollectors()
	return spent
}
