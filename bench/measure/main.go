// Command measure runs sweepd beside its peers on the test cluster, prints the
// figures as Markdown, and fails when one misses its target.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

type benchmark struct {
	name string
	run  func(program.T)
	// prepare runs before the cluster, which has no network. It may be nil.
	prepare func(program.T)
	// onRequest keeps a long one out of a run that names none.
	onRequest bool
}

var benchmarks = []benchmark{
	{name: "rotation", run: benchRotation},
	{name: "release", run: benchRelease, prepare: fetchReleasedModules},
	{name: "collector", run: benchCollector, prepare: readers.Build},
	{name: "neighbours", run: benchNeighbours, prepare: readers.Build},
	{name: "readers", run: benchReaders, prepare: readers.Build},
	{name: "storm", run: benchStorm, prepare: readers.Build},
	{name: "tracking", run: benchTracking, prepare: readers.Build},
	{name: "history", run: benchHistory},
	{name: "bucket", run: benchBucket},
	{name: "outage", run: benchOutage},
	{name: "restart", run: benchRestart},
	{name: "follow", run: benchFollow},
	{name: "read", run: benchRead},
	{name: "logs", run: benchLogs, prepare: func(t program.T) { stern(t) }},
	{name: "search", run: benchSearch, prepare: func(t program.T) { ripgrep(t) }},
	{name: "logapi", run: benchLogAPI},
	{name: "ui", run: benchUI},
	{name: "catalogs", run: benchCatalogs},
	{name: "node", run: benchNode},
	{name: "scale", run: benchScale},
	{name: "archive", run: benchArchive},
	{name: "budget", run: benchBudget},
	{name: "soak", run: benchSoak, prepare: readers.Build, onRequest: true},
	{name: "jobs", run: benchJobs},
	{name: "objects", run: benchObjects},
	{name: "rules", run: benchRules},
	{name: "backlog", run: benchBacklog},
	{name: "expiry", run: benchExpiry},
}

func main() {
	var known []string
	for _, bench := range benchmarks {
		known = append(known, bench.name)
	}
	names := os.Args[1:]
	for _, name := range names {
		if !slices.Contains(known, name) {
			fmt.Fprintf(os.Stderr, "no benchmark is called %q; there are: %s\n", name, strings.Join(known, ", "))
			os.Exit(2)
		}
	}

	if len(names) == 1 {
		bench := benchmarks[slices.Index(known, names[0])]
		if bench.prepare != nil && !program.Standalone(bench.prepare) {
			os.Exit(1)
		}
		cluster.Enter("")
		fmt.Printf("\n## %s\n\n", names[0])
		if !program.Standalone(keepSymbols) || !program.Standalone(bench.run) || missed {
			os.Exit(1)
		}
		return
	}

	// A process for each gives each a cluster of its own.
	var failed []string
	for _, bench := range benchmarks {
		if slices.Contains(names, bench.name) || len(names) == 0 && !bench.onRequest {
			command := exec.Command("/proc/self/exe", bench.name)
			command.Stdout, command.Stderr = os.Stdout, os.Stderr
			if command.Run() != nil {
				failed = append(failed, bench.name)
			}
		}
	}
	if len(failed) > 0 {
		fmt.Fprintln(os.Stderr, "failed, or missed a target:", strings.Join(failed, ", "))
		os.Exit(1)
	}
}
