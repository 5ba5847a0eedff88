package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

// benchFollow counts the lines that `kubectl logs -f` misses as rotation gets more frequent.
func benchFollow(t program.T) {
	const followTime = 20 * time.Second
	cluster.ConfigureKubelet(t, cluster.KeepAll+idleKubelet)
	config := cluster.Settings(t, "containerLogMaxSizeCeiling: 50Mi\ncontainerLogMaxFiles: 100")
	agent := cluster.LaunchAgent(t, config)
	agent.AwaitReady()

	table("Rate", "Limit", "A rotation every", "`kubectl logs -f` missed", "`sweepd logs -f` missed")
	for i, c := range []struct{ rate, limit int }{{1, 10}, {6, 50}, {6, 10}, {6, 2}} {
		load := cluster.Load{
			Name: fmt.Sprint("followed-", i), Args: []string{fmt.Sprint("-rate=", c.rate)},
			Annotations: map[string]string{"sweepd.io/log-max-size": fmt.Sprint(c.limit, "Mi")},
		}
		cluster.StartLoads(t, load)
		cluster.Kubectl(t, "wait", "--for=condition=Ready", "pod/"+load.Name)
		rotations := -agent.Metric("sweepd_rotations_total")
		var tallies [2]lines.Tally
		var followers []*program.Process
		for i, command := range []*exec.Cmd{
			exec.Command("kubectl", "logs", "-f", load.Name),
			exec.Command(program.Build(t, "cmd/sweepd"), "logs", "-f", "--config", config, "default/"+load.Name),
		} {
			command.Stdout = &tallies[i]
			followers = append(followers, program.StartCommand(t, command))
		}
		time.Sleep(followTime)
		last := load.Finish(t)
		rotations += agent.Metric("sweepd_rotations_total")
		time.Sleep(3 * time.Second) // For them to catch up.

		cells := []string{fmt.Sprint(c.rate, " MiB/s"), fmt.Sprint(c.limit, "Mi"), fmt.Sprintf("%.1f s", followTime.Seconds()/rotations)}
		for i, follower := range followers {
			follower.Stop(syscall.SIGINT)
			due := last - max(tallies[i].First, 1) + 1
			cells = append(cells, fmt.Sprintf("%d of %d lines", due-tallies[i].Lines, due))
		}
		row(cells...)
		program.Must(t, tallies[1].Whole(last))
	}
}

// benchRead sets `sweepd logs` against zcat, which has less to do: it leaves the CRI records as they are.
func benchRead(t program.T) {
	cluster.ConfigureKubelet(t, cluster.KeepAll+idleKubelet)
	config := cluster.Settings(t, cluster.KeepAll+"containerLogCompressDelay: 0s")
	cluster.LaunchAgent(t, config).AwaitReady()
	load := cluster.Load{Name: "history", Args: []string{"-rate=24", "-for=22s"}}
	cluster.StartLoads(t, load)
	load.Printed(t)
	cluster.AwaitCompressed(t, load)
	history := takeStock(t, load)
	archives, err := filepath.Glob(load.Live(t) + ".*.gz")
	program.Must(t, err)

	logs := []string{program.Build(t, "cmd/sweepd"), "logs", "--config", config, "default/history"}
	commands := [][]string{append([]string{"zcat"}, archives...), logs, append(slices.Clone(logs), "--tail", "10")}
	times := make([][]time.Duration, len(commands))
	for range 5 {
		for i, args := range commands {
			start := time.Now()
			if reader := program.Start(t, args[0], args[1:]...); reader.Wait() != 0 {
				t.Fatalf("%s: %s", strings.Join(args, " "), reader.Log.String())
			}
			times[i] = append(times[i], time.Since(start))
		}
	}
	fmt.Printf("%d archives that hold %.0f MiB, to /dev/null.\n", len(archives), mib(history.compressed))
	table("Reader", "Median of five")
	for i, name := range []string{"`zcat`", "`sweepd logs`", "`sweepd logs --tail 10`"} {
		row(name, fmt.Sprintf("%.2f s", median(times[i]).Seconds()))
	}
	fmt.Println()
	atMost("time over zcat's", median(times[1]).Seconds()/median(times[0]).Seconds(), 1)
}
