package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// total is containerLogMaxSize times containerLogMaxFiles, at their defaults.
const total = 5 * limit

// defaultLimits are the kubelet's, for an agent that does not ask it.
var defaultLimits = fmt.Sprintf("containerLogMaxSize: %d\ncontainerLogMaxFiles: 5\n", limit)

// benchReaders counts the lines that log collectors miss under the kubelet alone, and under sweepd.
func benchReaders(t program.T) {
	cells := selectCells(t)
	rotators := selectionOf(t, "BENCH_ROTATOR", "kubelet", "sweepd")
	results := map[cell]*comparison{}
	var alone, beside []*trial
	for _, c := range cells {
		results[c] = &comparison{cell: c}
		for range runCount(t, 1) {
			ours := &trial{cell: c}
			if rotators.has("kubelet") && (c.needsPeer() || c.showsPeer() || len(rotators) > 0) {
				ours.peer = &trial{cell: c}
				alone = append(alone, ours.peer)
				results[c].kubelet = append(results[c].kubelet, ours.peer)
			}
			if rotators.has("sweepd") {
				beside = append(beside, ours)
				results[c].sweepd = append(results[c].sweepd, ours)
			}
		}
	}

	// With its one worker, the kubelet's checks come seconds late while it compresses the other cells' files.
	cluster.ConfigureKubelet(t, "containerLogMaxWorkers: 16")
	checks := watchKubeletChecks(t)
	runTrials(t, "kubelet", alone, checks, "")
	var kubeletCounted float64
	if len(beside) > 0 {
		agent := startReadersAgent(t)
		runTrials(t, "sweepd", beside, checks, agent.URL())
		kubeletCounted = agent.Metric(missedMetric, `reader="kubelet"`)
		agent.Stop(syscall.SIGTERM)
	}

	var all comparisons
	for _, c := range cells {
		all = append(all, results[c])
	}
	all.print()
	all.judge(kubeletCounted)
}

// startReadersAgent starts the program that BENCH_AGENT names, or builds one. BENCH_SETTINGS adds lines to its file.
func startReadersAgent(t program.T) *program.Process {
	path := os.Getenv("BENCH_AGENT")
	if path == "" {
		path = program.Build(t, "cmd/sweepd")
	}
	config := cluster.Settings(t, defaultLimits+os.Getenv("BENCH_SETTINGS"))
	command := exec.Command(path, "agent", "--config", config, "--node-name", cluster.Node)
	if verbose() {
		command.Stderr = os.Stderr
	}
	agent := program.StartCommand(t, command)
	agent.AwaitReady()
	return agent
}

func verbose() bool { return os.Getenv("BENCH_VERBOSE") != "" }

// runTrials runs as many side by side as three quarters of the cores carry.
func runTrials(t program.T, rotator string, trials []*trial, checks *kubeletChecks, agentURL string) {
	if len(trials) == 0 {
		return
	}
	// The wait for a late scan takes no CPU, so it had best fall while other trials run.
	slices.SortStableFunc(trials, func(a, b *trial) int { return cmp.Compare(b.scanInterval(), a.scanInterval()) })
	// The agent expects the node's collectors to find each new container, and these read one each. So the containers come first.
	var loads []cluster.Load
	for i, one := range trials {
		loads = append(loads, one.load(fmt.Sprint(rotator, "-", one.name(), "-", i)))
	}
	cluster.StartLoads(t, loads...)

	capacity := int64(750 * runtime.NumCPU())
	millicores := semaphore.NewWeighted(capacity)
	start, cpuBefore := time.Now(), clusterCPU(t)
	var running sync.WaitGroup
	var failed atomic.Bool
	for i, one := range trials {
		share := min(one.millicores(), capacity)
		program.Must(t, millicores.Acquire(context.Background(), share))
		running.Go(func() {
			release := sync.OnceFunc(func() { millicores.Release(share) })
			defer release()
			// A T of its own ends the trial's pod and processes with it.
			if !program.Standalone(func(t program.T) { one.run(t, loads[i], checks, agentURL, release) }) {
				failed.Store(true)
			}
		})
	}
	running.Wait()
	took := time.Since(start)
	t.Logf("%s: %d containers in %s, on %.2f cores", rotator, len(trials), took.Round(time.Second), (clusterCPU(t)-cpuBefore).Seconds()/took.Seconds())
	removeLoads(t, loads)
	if failed.Load() {
		t.Fatalf("a trial under %s could not be run", rotator)
	}
}

// clusterCPU is what the cluster's processes have used, this one and the readers among them.
func clusterCPU(t program.T) time.Duration {
	text, err := os.ReadFile("/sys/fs/cgroup/cpuacct/cpuacct.usage")
	program.Must(t, err)
	nanoseconds, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	program.Must(t, err)
	return time.Duration(nanoseconds)
}
