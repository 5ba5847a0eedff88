package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

const (
	// earlyLines are printed before the load, so that every reader has the file open when it starts.
	earlyLines = 20
	// kubeletPeriod is how often the kubelet looks at the live files.
	kubeletPeriod = 10 * time.Second
	// kubeletSettles is how long the kubelet may take to look at a file again and compress its rotated ones.
	kubeletSettles = kubeletPeriod + 2*time.Second

	missedMetric = "sweepd_reader_missed_bytes_total"
)

// trial is one run of a cell under one rotator.
type trial struct {
	cell
	// peer is the same run under the kubelet alone. It is nil in that run itself.
	peer *trial

	started time.Time
	// phase is how long after a check by the kubelet it started.
	phase   time.Duration
	printed int
	// achievedRate is below the cell's if the container was short of CPU.
	achievedRate float64
	peak         lines.Usage
	// outcomes has the reader's, and then the companion's.
	outcomes []outcome
}

// outcome is what one reader made of a trial.
type outcome struct {
	gaps                       []readers.Gap
	missed, twice, mislabelled int
	// missedBytes is the size of the missed records, and counted what the agent's metric has for them.
	missedBytes, counted float64
}

func (tr *trial) load(name string) cluster.Load {
	args := []string{fmt.Sprint("-rate=", tr.rate), fmt.Sprint("-every=", tr.writeInterval()), fmt.Sprint("-early=", earlyLines)}
	return cluster.Load{Name: name, Args: args, Held: true}
}

// run calls release once the trial has little use for the CPU. Under the kubelet alone, agentURL is empty.
func (tr *trial) run(t program.T, load cluster.Load, checks *kubeletChecks, agentURL string, release func()) {
	t.Cleanup(func() { cluster.Kubectl(t, "delete", "pod", load.Name, "--wait=false") })
	sampler := lines.Sample(t, load.Dir(t))
	var all []*readers.Reader
	for _, kind := range []readers.Kind{tr.reader, tr.companion} {
		if kind != "" {
			reader := readers.Start(t, kind, load.Live(t), readers.Options{})
			reader.Await(earlyLines)
			all = append(all, reader)
		}
	}

	if tr.peer != nil && tr.needsPeer() {
		// What a reader misses depends on when the kubelet looks, so both runs start at the same point of its period.
		checks.await(tr.peer.phase)
	}
	tr.started, tr.phase = time.Now(), checks.phase()
	cluster.Release(t, load)
	tr.note(t, load, "starts to write, read by "+all[0].Name)
	time.Sleep(tr.leadIn())
	tr.note(t, load, "scenario begins")
	all[0].Play(tr.scenario)
	tr.note(t, load, "scenario ends")
	time.Sleep(leadOut)
	tr.printed = load.Finish(t)
	length := time.Since(tr.started)
	tr.achievedRate = mib(int64(recordBytes([]readers.Gap{{First: 1, Last: tr.printed}}))) / length.Seconds()
	tr.note(t, load, fmt.Sprintf("has stopped writing, at %.2f MiB/s", tr.achievedRate))

	for _, reader := range all {
		awaitQuiet(reader, time.Second)
	}
	release()
	for _, reader := range all {
		tr.awaitEnd(reader, load.Dir(t), agentURL != "")
	}
	tr.peak = sampler.Peak()
	for _, reader := range all {
		o := outcomeOf(t, reader, tr.printed, agentURL)
		tr.outcomes = append(tr.outcomes, o)
		_, labels := reader.Mislabelled()
		tr.note(t, load, fmt.Sprintf("%s got %d lines twice, %d with the labels %q, and missed %d of %d: %s",
			reader.Name, o.twice, o.mislabelled, labels, o.missed, tr.printed, describeGaps(o.gaps, length.Seconds()/float64(tr.printed))))
	}
}

// note prints a step of the trial and the container's files, if BENCH_VERBOSE is set.
func (tr *trial) note(t program.T, load cluster.Load, step string) {
	if !verbose() {
		return
	}
	var files []string
	entries, _ := os.ReadDir(load.Dir(t))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, fmt.Sprint(entry.Name(), "=", info.Size()))
		}
	}
	t.Logf(">>> %s +%.1fs %s (%s): %s\n    %s", time.Now().Format("15:04:05.000"), time.Since(tr.started).Seconds(),
		load.Name, tr.cell, step, strings.Join(files, " "))
}

// awaitQuiet returns when the reader has delivered nothing for that long.
func awaitQuiet(reader *readers.Reader, span time.Duration) {
	for before := -1; before != reader.Delivered()+reader.Duplicated(); time.Sleep(span) {
		before = reader.Delivered() + reader.Duplicated()
	}
}

// awaitEnd waits until the reader has all that it will get, lines that come twice included.
func (tr *trial) awaitEnd(reader *readers.Reader, dir string, besideAgent bool) {
	count, lastChange := 0, time.Now()
	for ; ; time.Sleep(500 * time.Millisecond) {
		if now := reader.Delivered() + reader.Duplicated(); now != count {
			count, lastChange = now, time.Now()
		}
		patience := 3 * time.Second
		switch {
		case reader.Last() < tr.printed, besideAgent && reader.Delivered() < tr.printed:
			// The rest may be in a file that only the next scan finds, and that the agent has yet to make.
			patience = reader.Kind.ScanInterval() + 20*time.Second
		case reader.Kind == readers.OpenTelemetryGzip:
			patience = kubeletSettles
		case len(lines.CatchUpFiles(dir)) > 0:
			patience += reader.Kind.ScanInterval()
		}
		if time.Since(lastChange) > patience {
			return
		}
	}
}

func outcomeOf(t program.T, reader *readers.Reader, printed int, agentURL string) outcome {
	o := outcome{gaps: reader.Gaps(1, printed), missed: reader.Missed(1, printed), twice: reader.Duplicated()}
	o.mislabelled, _ = reader.Mislabelled()
	o.missedBytes = recordBytes(o.gaps)
	if agentURL != "" {
		page, err := program.Get(agentURL + "/metrics")
		program.Must(t, err)
		o.counted = program.Sum(page, missedMetric, fmt.Sprintf("reader=%q", reader.Name))
	}
	return o
}

// recordBytes is what those lines took on disk.
func recordBytes(gaps []readers.Gap) (size float64) {
	generator := lines.NewGenerator()
	var line []byte
	for _, gap := range gaps {
		for generator.Count < gap.Last {
			if line = generator.Append(line[:0]); generator.Count >= gap.First {
				size += float64(len(line) + lines.RecordOverhead)
			}
		}
	}
	return size
}

func describeGaps(gaps []readers.Gap, secondsPerLine float64) string {
	var parts []string
	for _, gap := range gaps[:min(len(gaps), 20)] {
		parts = append(parts, fmt.Sprintf("seq %d to %d (from +%.1fs)", gap.First, gap.Last, float64(gap.First)*secondsPerLine))
	}
	return strings.Join(parts, ", ")
}

// removeLogs spares the next run the work that the rotators would still do on them.
func removeLogs(t program.T, loads []cluster.Load) {
	for _, load := range loads {
		dirs, _ := filepath.Glob(filepath.Join(cluster.PodLogs, "default_"+load.Name+"_*"))
		for _, dir := range dirs {
			// A compressed file may arrive meanwhile.
			program.Eventually(t, time.Minute, func() error { return os.RemoveAll(dir) })
		}
	}
}
