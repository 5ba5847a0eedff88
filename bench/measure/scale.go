package main

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

// crowd starts an agent on an embedded runtime, and waits until it knows all the containers.
func crowd(t program.T, count int, settings string) (*embedded.Runtime, []*embedded.Container, *program.Process) {
	runtime := embedded.Start(t, embedded.Containerd)
	containers := make([]*embedded.Container, count)
	for i := range containers {
		containers[i] = runtime.Run(embedded.Spec{Pod: fmt.Sprint("pod-", i)})
	}
	agent := cluster.StartAgent(t, runtime.Settings()+settings)
	time.Sleep(3 * time.Second)
	return runtime, containers, agent
}

// benchScale takes the agent to ten times a full node, and shows what its workers buy.
func benchScale(t program.T) {
	const span = 20 * time.Second
	table("Containers", "CPU when silent", "CPU at ten lines a second each", "Peak resident")
	var silent, chatty, resident [2]float64
	for i, count := range []int{fullNode, 10 * fullNode} {
		_, containers, agent := crowd(t, count, "gc: {interval: "+span.String()+"}") // One pass in each span, wherever its random start falls.
		percent := func(eachTick func()) float64 {
			start, before := time.Now(), program.UsageOf(t, agent.PID()).CPU
			for tick := time.Tick(100 * time.Millisecond); time.Since(start) < span; <-tick {
				eachTick()
			}
			return 100 * (program.UsageOf(t, agent.PID()).CPU - before).Seconds() / time.Since(start).Seconds()
		}
		silent[i] = percent(func() {})
		chatty[i] = percent(func() {
			for _, c := range containers {
				c.Print(1)
			}
		})
		resident[i] = mib(program.UsageOf(t, agent.PID()).PeakResident)
		agent.Stop(syscall.SIGTERM)
		row(fmt.Sprint(count), fmt.Sprintf("%.2f%%", silent[i]), fmt.Sprintf("%.2f%%", chatty[i]), fmt.Sprintf("%.1f MiB", resident[i]))
	}
	fmt.Println()
	atMost("growth of CPU when silent", silent[1]/silent[0], 10)
	atMost("growth of CPU when printing", chatty[1]/chatty[0], 10)
	atMost("growth of memory", resident[1]/resident[0], 10)

	fmt.Printf("\nThe time to rotate %d containers that reach their limit at once:\n", fullNode)
	table("`containerLogMaxWorkers`", "A reopen takes 50 ms", "A reopen takes 1 s")
	for _, workers := range []int{1, 4, 16} {
		cells := []string{fmt.Sprint(workers)}
		for _, delay := range []time.Duration{50 * time.Millisecond, time.Second} {
			runtime, containers, agent := crowd(t, fullNode, fmt.Sprint("containerLogMaxSize: 256Ki\ncontainerLogMaxWorkers: ", workers))
			runtime.OnReopen(func(_ context.Context, _ string, reopen func() error) error {
				time.Sleep(delay)
				return reopen()
			})
			agent.Signal(syscall.SIGSTOP)
			for _, c := range containers {
				c.Print(256 << 10)
			}
			start := time.Now()
			agent.Signal(syscall.SIGCONT)
			agent.AwaitMetric(fullNode, "sweepd_rotations_total")
			cells = append(cells, fmt.Sprintf("%.1f s", time.Since(start).Seconds()))
			agent.Stop(syscall.SIGTERM)
		}
		row(cells...)
	}
}
