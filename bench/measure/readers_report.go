package main

import (
	"fmt"
	"strings"

	"github.com/sweepd/sweepd/test/lines"
)

// runs are the trials of one cell under one rotator.
type runs []*trial

func (r runs) printed() (count int) {
	for _, one := range r {
		count += one.printed
	}
	return count
}

// sum adds up the outcomes of the reader, which is 0, or of its companion, which is 1.
func (r runs) sum(reader int) (sum outcome) {
	for _, one := range r {
		o := one.outcomes[reader]
		sum.missed += o.missed
		sum.twice += o.twice
		sum.mislabelled += o.mislabelled
		sum.missedBytes += o.missedBytes
		sum.counted += o.counted
	}
	return sum
}

func (r runs) percent(count int) float64 { return percentOf(count, r.printed()) }

func percentOf(count, all int) float64 { return 100 * float64(count) / float64(max(all, 1)) }

func describeShare(count, all int) string {
	switch percent := percentOf(count, all); {
	case count == 0:
		return "0"
	case percent < 0.1:
		return fmt.Sprint(count, " lines")
	default:
		return fmt.Sprintf("%.1f%%", percent)
	}
}

func (r runs) peak() (peak lines.Usage) {
	for _, one := range r {
		peak = lines.Usage{Total: max(peak.Total, one.peak.Total), Largest: max(peak.Largest, one.peak.Largest)}
	}
	return peak
}

// comparison is how one cell fared. Either side may be empty.
type comparison struct {
	cell
	kubelet, sweepd runs
}

// readerCount is 2 for a pair.
func (c *comparison) readerCount() int {
	if c.companion != "" {
		return 2
	}
	return 1
}

// both gives a figure under the kubelet, and then under sweepd.
func (c *comparison) both(figure func(runs) string) string {
	sides := []string{"–", "–"}
	for i, side := range []runs{c.kubelet, c.sweepd} {
		if len(side) > 0 {
			sides[i] = figure(side)
		}
	}
	return strings.Join(sides, " → ")
}

// each gives a share of the lines for the reader, and then for its companion.
func (c *comparison) each(count func(outcome) int) string {
	var parts []string
	for reader := range c.readerCount() {
		parts = append(parts, c.both(func(r runs) string { return describeShare(count(r.sum(reader)), r.printed()) }))
	}
	return strings.Join(parts, "; ")
}

type comparisons []*comparison

func (all comparisons) print() {
	table("Reader", "MiB/s", "Scenario", "Missed", "Twice", "Largest file / limit", "Peak / total", "MiB missed; counted")
	for _, c := range all {
		scenario, metric := string(c.scenario), ""
		if c.needsPeer() {
			scenario += " \\*"
		}
		if ours := c.sweepd.sum(0); ours.missedBytes+ours.counted > 0 {
			metric = fmt.Sprintf("%.2f; %.2f", mib(int64(ours.missedBytes)), mib(int64(ours.counted)))
		}
		row(c.label(), shortNumber(c.rate), scenario,
			c.each(func(o outcome) int { return o.missed }),
			c.each(func(o outcome) int { return o.twice }),
			c.both(func(r runs) string { return fmt.Sprintf("%.2f", float64(r.peak().Largest)/limit) }),
			c.both(func(r runs) string { return fmt.Sprintf("%.2f", float64(r.peak().Total)/total) }),
			metric)
	}
	fmt.Print("\nEach figure is the kubelet's alone, and then sweepd's. A star marks where no catch-up is promised.\n\n")
}
