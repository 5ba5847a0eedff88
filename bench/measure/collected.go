package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

// collectedRun is four new containers at 6 MiB/s, each read by the OpenTelemetry Collector's file reader.
type collectedRun struct {
	span       time.Duration
	loads      []cluster.Load
	collectors []*readers.Reader
	// late counts the lines that came after the last one.
	late int
}

// collectedResult is what such a run left.
type collectedResult struct {
	stock
	span time.Duration
	// missed counts the lines that the collectors did not deliver.
	missed, late int
}

// startCollected returns when the collectors have their files open. The containers are still silent.
func startCollected(t program.T, name string, span time.Duration) collectedRun {
	run := collectedRun{span: span, loads: cluster.Loads(name, 4, "-rate=6", "-for="+span.String(), fmt.Sprint("-early=", earlyLines))}
	cluster.StartLoads(t, run.loads...)
	for _, load := range run.loads {
		run.collectors = append(run.collectors, readers.Start(t, readers.OpenTelemetry, load.Live(t), readers.Options{}))
	}
	for _, collector := range run.collectors {
		collector.Await(earlyLines)
	}
	return run
}

// write returns when the containers have printed, and the collectors have come to the last line.
func (r collectedRun) write(t program.T) {
	cluster.Release(t, r.loads...)
	time.Sleep(r.span)
	for i, load := range r.loads {
		r.collectors[i].Await(load.Printed(t))
	}
}

func (r collectedRun) missed(t program.T) (missed int) {
	for i, load := range r.loads {
		missed += r.collectors[i].Missed(1, load.Printed(t))
	}
	return missed
}

// awaitCatchUp gives the collectors the time to read their catch-up files, whose lines come after newer ones.
func (r *collectedRun) awaitCatchUp(t program.T) {
	const patience = 20 * time.Second
	lacking := r.missed(t)
	for start := time.Now(); r.missed(t) > 0 && time.Since(start) < patience; {
		time.Sleep(time.Second)
	}
	r.late = lacking - r.missed(t)
}

func (r collectedRun) stopCollectors() {
	for _, collector := range r.collectors {
		collector.Stop()
	}
}

func (r collectedRun) result(t program.T) collectedResult {
	return collectedResult{stock: takeStock(t, r.loads...), span: r.span, missed: r.missed(t), late: r.late}
}

func removeLoads(t program.T, loads []cluster.Load) {
	cluster.DeleteLoads(t, loads...)
	removeLogs(t, loads)
}

// collectInSeries has one agent rotate that many runs, one straight after another, so that each run but the first
// begins while the last one's files are compressed.
func collectInSeries(t program.T, name string, count int, span time.Duration, beside neighbour) (results []collectedResult) {
	if count == 0 {
		return nil
	}
	agent := cluster.StartAgent(t, cluster.KeepAll)
	var series []collectedRun
	var loads []cluster.Load
	for i := range count {
		run := startCollected(t, fmt.Sprint(name, "-", i), span)
		stopNeighbour := beside(t)
		run.write(t)
		run.awaitCatchUp(t)
		stopNeighbour()
		run.stopCollectors()
		series = append(series, run)
		loads = append(loads, run.loads...)
	}
	for _, run := range series {
		results = append(results, run.result(t))
	}
	agent.Stop(syscall.SIGTERM)
	removeLoads(t, loads)
	return results
}

// judgeSizes prints a row for each run, and checks the worst.
func judgeSizes(what string, results []collectedResult) {
	table("Run "+what, "MiB/s written", "Largest file / limit", "Median / limit", "Lines that the collectors missed", "Lines that came late")
	var largests []float64
	var lost, uncollected int
	for i, r := range results {
		var written int64
		for _, file := range r.files {
			written += file.Size
		}
		largest, middle := lines.Ratios(limit, r.files)
		row(fmt.Sprint(i+1), fmt.Sprintf("%.1f", mib(written)/r.span.Seconds()), fmt.Sprintf("%.2f", largest), fmt.Sprintf("%.2f", middle),
			fmt.Sprintf("%d of %d", r.missed, r.printed), fmt.Sprint(r.late))
		largests = append(largests, largest)
		lost += r.printed - r.found
		uncollected += r.missed
	}
	fmt.Println()
	atMost(fmt.Sprintf("%s: largest file over the limit, worst of %d runs", what, len(results)), slices.Max(largests), 1)
	atMost(what+": lines lost on disk", float64(lost), 0)
	atMost(what+": lines that the collectors missed", float64(uncollected), 0)
}
