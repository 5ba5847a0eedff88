package main

import (
	"fmt"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

// stormLimit is small, so that the kills find the agent at work.
const stormLimit = 256 << 10

// benchStorm compares what collectors miss while agents are killed with what they miss in as long a time without kills.
func benchStorm(t program.T) {
	kills := countFrom(t, "KILLS", 200)
	config := cluster.Settings(t, fmt.Sprintf("containerLogMaxSize: %d\ncontainerLogMaxFiles: 5\ncontainerLogMaxTotalSize: 1Gi\ncontainerLogCompressDelay: 0s", stormLimit))
	kinds := []readers.Kind{readers.OpenTelemetry, readers.FluentBitIfBuilt(), readers.Rsyslog}

	var length time.Duration
	storm := collectThrough(t, "storm", kinds, func() *program.Process {
		start := time.Now()
		cluster.KillAgents(t, config, kills)
		length = time.Since(start)
		return cluster.LaunchAgent(t, config)
	})
	calm := collectThrough(t, "calm", kinds, func() *program.Process {
		agent := cluster.LaunchAgent(t, config)
		time.Sleep(length)
		return agent
	})

	table(fmt.Sprintf("1 MiB/s for %.0f s, at a limit of 256Ki", length.Seconds()), "Missed without kills", fmt.Sprint("With ", kills, " kills"), "Twice without kills", "With kills")
	beyond := worst{what: "points missed beyond the run without kills"}
	rsyslog := worst{what: "the same for rsyslog, whose last few lines of each file vary from run to run", most: 0.5}
	twice := worst{what: "percent of lines twice, with kills", most: 1}
	for i, kind := range kinds {
		without, with := calm[i].outcomes[0], storm[i].outcomes[0]
		row(string(kind), describeShare(without.missed, calm[i].printed), describeShare(with.missed, storm[i].printed),
			describeShare(without.twice, calm[i].printed), describeShare(with.twice, storm[i].printed))
		points := percentOf(with.missed, storm[i].printed) - percentOf(without.missed, calm[i].printed)
		if kind == readers.Rsyslog {
			rsyslog.add(string(kind), points)
		} else {
			beyond.add(string(kind), points)
		}
		twice.add(string(kind), percentOf(with.twice, storm[i].printed))
	}
	fmt.Println()
	judgeAll(&beyond, &rsyslog, &twice)
}

// collectThrough gives each collector a container that writes during a call, which returns the agent that it leaves running.
func collectThrough(t program.T, name string, kinds []readers.Kind, during func() *program.Process) (trials []*trial) {
	loads := cluster.Loads(name, len(kinds), "-rate=1", fmt.Sprint("-early=", earlyLines))
	cluster.StartLoads(t, loads...)
	var collectors []*readers.Reader
	for i, load := range loads {
		collectors = append(collectors, readers.Start(t, kinds[i], load.Live(t), readers.Options{}))
		collectors[i].Await(earlyLines)
	}
	cluster.Release(t, loads...)
	agent := during()
	for _, load := range loads {
		trials = append(trials, &trial{printed: load.Finish(t)})
	}
	for i, one := range trials {
		one.awaitEnd(collectors[i], loads[i].Dir(t), true)
		one.outcomes = []outcome{outcomeOf(t, collectors[i], one.printed, "")}
		collectors[i].Stop()
	}
	if verbose() {
		for i, one := range trials {
			t.Logf("%s, %s: missed %v", name, kinds[i], one.outcomes[0].gaps)
		}
	}
	agent.Stop(syscall.SIGTERM)
	removeLoads(t, loads)
	return trials
}
