package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

// usualRate is the one at which every reader runs, in MiB/s.
const usualRate = 3

// cell is one row of the readers benchmark.
type cell struct {
	// reader goes through the scenario. companion, if there is one, reads the same container and stays healthy.
	reader, companion readers.Kind
	// rate is in MiB/s.
	rate     float64
	scenario readers.Scenario
}

// name is what BENCH_READER selects.
func (c cell) name() string {
	if c.companion != "" {
		return "pair"
	}
	return string(c.reader)
}

func (c cell) label() string {
	if c.companion != "" {
		return fmt.Sprintf("%s, beside a healthy %s", c.reader, c.companion)
	}
	return string(c.reader)
}

func (c cell) String() string {
	return fmt.Sprintf("%s at %s MiB/s, %s", c.label(), shortNumber(c.rate), c.scenario)
}

func shortNumber(value float64) string { return strconv.FormatFloat(value, 'g', 3, 64) }

// selectCells returns the cells that the environment selects. The imitations and the other globs run at the usual rate
// only, and the pair at no higher one, unless BENCH_RATE asks for it.
func selectCells(t program.T) (cells []cell) {
	atEveryRate := []cell{
		{reader: readers.OpenTelemetry}, {reader: readers.FluentBitIfBuilt()}, {reader: readers.Rsyslog}, {reader: readers.Kubectl},
	}
	subjects := slices.Concat(atEveryRate, []cell{
		{reader: readers.Promtail, companion: readers.OpenTelemetry},
		{reader: readers.OpenTelemetryRotated}, {reader: readers.OpenTelemetryGzip}, {reader: readers.Filebeat}, {reader: readers.Vector},
		{reader: readers.Promtail}, {reader: readers.Fluentd}, {reader: readers.Datadog}, {reader: readers.VLAgent},
	})
	var knownNames, knownScenarios []string
	for _, subject := range subjects {
		knownNames = append(knownNames, subject.name())
	}
	for _, scenario := range readers.Scenarios {
		knownScenarios = append(knownScenarios, string(scenario))
	}
	names := selectionOf(t, "BENCH_READER", knownNames...)
	scenarios := selectionOf(t, "BENCH_SCENARIO", knownScenarios...)
	rates := selectionOf(t, "BENCH_RATE", "0.5", "3", "6")

	for _, subject := range subjects {
		for _, rate := range []float64{0.5, usualRate, 6} {
			offered := rate == usualRate || len(rates) > 0 || slices.Contains(atEveryRate, subject) ||
				subject.companion != "" && rate < usualRate
			for _, scenario := range readers.Scenarios {
				// A second `kubectl logs` is a new request, and does not go on from the first.
				possible := subject.reader != readers.Kubectl || scenario != readers.Restart
				if offered && possible && names.has(subject.name()) && rates.has(shortNumber(rate)) && scenarios.has(string(scenario)) {
					cells = append(cells, cell{subject.reader, subject.companion, rate, scenario})
				}
			}
		}
	}
	if len(cells) == 0 {
		t.Fatalf("BENCH_READER, BENCH_RATE and BENCH_SCENARIO together select nothing")
	}
	return cells
}

func (c cell) scanInterval() time.Duration {
	return max(c.reader.ScanInterval(), c.companion.ScanInterval())
}

// timeToWrite is how long the container takes to write that many files.
func (c cell) timeToWrite(files float64) time.Duration {
	return time.Duration(files * mib(limit) / c.rate * float64(time.Second))
}

// writeInterval keeps a write at 30 KiB or more, since each one wakes five processes.
func (c cell) writeInterval() time.Duration {
	return max(10*time.Millisecond, c.timeToWrite(30.0*(1<<10)/limit))
}

// leadIn is how long the reader is healthy before its scenario. At the lowest rate, a rotation then falls in the first pause.
func (c cell) leadIn() time.Duration {
	if c.scenario == readers.Healthy {
		return max(10*time.Second, c.timeToWrite(2.5))
	}
	return max(4*time.Second, c.timeToWrite(0.75))
}

// leadOut is how long the container writes on after the reader is back.
const leadOut = 5 * time.Second

// owedFits reports whether what is written while the reader is away fits in the total once compressed, beside the
// live file and a rotated one that is being compressed.
func (c cell) owedFits() bool {
	const compression, room = 7.6, total - 1.5*limit
	away := c.scenario.Away()
	if c.reader == readers.Filebeat || c.reader == readers.Vector {
		// They find even a new live file only by a scan.
		away = min(away+c.reader.ScanInterval(), c.leadIn()+2*away+leadOut)
	}
	return c.rate*away.Seconds()/compression <= mib(room)
}

// needsPeer is true where sweepd promises only that the reader misses no more than under the kubelet alone.
func (c cell) needsPeer() bool {
	return c.companion != "" || !c.reader.TakesCatchUpFiles() || !c.owedFits()
}

// showsPeer is true where the kubelet runs only to show what the best-known collectors gain.
func (c cell) showsPeer() bool {
	shown := []readers.Kind{readers.OpenTelemetry, readers.FluentBitIfBuilt(), readers.Rsyslog, readers.Filebeat, readers.Vector}
	return c.rate == usualRate && slices.Contains(shown, c.reader)
}

// millicores estimates the CPU that the cell takes: the container, the runtime, the rotator and the readers.
func (c cell) millicores() int64 {
	const always, perMiB = 20, 40
	return always + int64(c.rate*(perMiB+millicoresPerMiB(c.reader)+millicoresPerMiB(c.companion)))
}

func millicoresPerMiB(kind readers.Kind) float64 {
	switch kind {
	case "":
		return 0
	case readers.OpenTelemetry, readers.OpenTelemetryRotated, readers.OpenTelemetryGzip, readers.FluentBit:
		return 35
	case readers.Kubectl:
		return 80
	case readers.Rsyslog:
		return 20
	}
	return 15
}
