package main

import (
	"fmt"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

// build is a version of sweepd, and what its runs have cost.
type build struct {
	name    string
	install func()
	cpu     time.Duration
	// compressed is what its archives hold, in bytes.
	compressed int64
	largest    float64
}

func releasedSource(t program.T) string {
	source, found := program.ReleasedSource(t)
	if !found {
		t.Fatalf("git's history lacks the last release: run `git fetch --unshallow`")
	}
	return source
}

func fetchReleasedModules(t program.T) {
	program.Run(t, "go", "-C", releasedSource(t), "list", "-deps", "./cmd/...")
}

// benchRelease has this tree's chart and the last release's take turns with four pods at 6 MiB/s.
func benchRelease(t program.T) {
	source := releasedSource(t)
	chart.LoadImage(t)
	chart.LoadReleasedImage(t, source)
	cluster.ConfigureKubelet(t, cluster.KeepAll)
	span := runLength(t, 15*time.Second)
	ours := &build{name: "this tree", install: func() { chart.Install(t, "{}") }}
	released := &build{name: program.LastRelease, install: func() { chart.InstallReleased(t, source, "{}") }}

	table("Agent", "CPU s", "CPU s per GiB compressed", "Compression", "Peak resident", "Largest file / limit", "Lines, all found")
	// They take turns to go first, so that a drift of the machine's speed falls on both.
	first, second := released, ours
	for run := range runCount(t, 2) {
		first.run(t, fmt.Sprint("first-", run), span)
		second.run(t, fmt.Sprint("second-", run), span)
		first, second = second, first
	}
	fmt.Println()
	atMost("largest file over the limit", ours.largest, 1)
	atMost("CPU per GiB compressed, over "+released.name+"'s", ours.cpuPerByte()/released.cpuPerByte(), 1)
}

// cpuPerByte is fair to a build that has left a file plain, as for a reader.
func (b *build) cpuPerByte() float64 { return b.cpu.Seconds() / float64(b.compressed) }

// run counts the agent's CPU from the first line until the last rotated file has had time to be compressed. It fails if a line is lost.
func (b *build) run(t program.T, name string, span time.Duration) {
	b.install()
	defer chart.Uninstall(t)
	pid := chart.Pods(t, chart.Agent)[0].PID(t)
	loads := cluster.Loads(name, 4, "-rate=6", "-for="+span.String())
	cluster.StartLoads(t, loads...)
	time.Sleep(2 * time.Second) // For the pods' start to be over.

	stopProfile := profile(t, "release-"+name, pid)
	before := program.UsageOf(t, pid)
	cluster.Release(t, loads...)
	for _, load := range loads {
		load.Printed(t)
	}
	time.Sleep(12 * time.Second) // For the delay before it compresses.
	after := program.UsageOf(t, pid)
	stopProfile()
	stock := takeStock(t, loads...)

	largest, _ := lines.Ratios(limit, cluster.WholeFiles(t, lines.Read, loads...))
	cpu := after.CPU - before.CPU
	b.cpu += cpu
	b.compressed += stock.compressed
	b.largest = max(b.largest, largest)
	row(b.name, fmt.Sprintf("%.2f", cpu.Seconds()), fmt.Sprintf("%.1f", stock.perGiB(cpu)), fmt.Sprintf("%.1f:1", stock.ratio()),
		fmt.Sprintf("%.1f MiB", mib(after.PeakResident)), fmt.Sprintf("%.2f", largest), fmt.Sprint(stock.printed))
	removeLoads(t, loads)
}
