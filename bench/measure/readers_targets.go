package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/sweepd/sweepd/test/readers"
)

// worst is the highest of many figures that share a target.
type worst struct {
	what  string
	most  float64
	value float64
	seen  bool
	// over names the figures that miss the target.
	over []string
}

func (w *worst) add(name string, value float64) {
	if !w.seen || value > w.value {
		w.value, w.seen = value, true
	}
	if value > w.most {
		w.over = append(w.over, fmt.Sprintf("%s: %.3g", name, value))
	}
}

func judgeAll(all ...*worst) {
	for _, w := range all {
		if w.seen {
			atMost(w.what, w.value, w.most)
		}
		for _, over := range w.over {
			fmt.Println("  -", over)
		}
	}
}

// judge takes what the agent counted as missed by the kubelet, which reads for every `kubectl logs` under one name.
func (all comparisons) judge(kubeletCounted float64) {
	var caughtUp, others comparisons
	slow := worst{what: "percent by which a container fell short of its rate", most: 5}
	for _, c := range all {
		for _, one := range slices.Concat(c.kubelet, c.sweepd) {
			slow.add(c.String(), 100*(1-one.achievedRate/c.rate))
		}
		switch {
		case len(c.sweepd) == 0:
		case c.needsPeer():
			others = append(others, c)
		default:
			caughtUp = append(caughtUp, c)
		}
	}
	judgeAll(&slow)
	caughtUp.judgeCatchUp()
	others.judgeAgainstKubelet(kubeletCounted)
}

func (all comparisons) judgeCatchUp() {
	missed := worst{what: "one collector: lines missed, but for rsyslog's last few of a file"}
	healthyTwice := worst{what: "one healthy collector: lines twice"}
	twice := worst{what: "one interrupted collector: percent of lines twice", most: 1}
	labels := worst{what: "one collector: lines with the wrong namespace, pod or container"}
	largest := worst{what: "one collector: largest file over the limit", most: 1}
	peak := worst{what: "one collector: peak of the container's directory over its total", most: 1}
	counted := worst{what: "one collector: MiB counted as missed beyond what was"}
	for _, c := range all {
		name, ours := c.String(), c.sweepd.sum(0)
		missed.add(name, float64(c.missedBeyondEndsOfFiles()))
		if c.scenario == readers.Healthy {
			healthyTwice.add(name, float64(ours.twice))
		} else {
			twice.add(name, c.sweepd.percent(ours.twice))
		}
		labels.add(name, float64(ours.mislabelled))
		largest.add(name, float64(c.sweepd.peak().Largest)/limit)
		peak.add(name, float64(c.sweepd.peak().Total)/total)
		counted.add(name, mib(int64(max(0, ours.counted-1.05*ours.missedBytes))))
	}
	judgeAll(&missed, &healthyTwice, &twice, &labels, &largest, &peak, &counted)
}

func (c *comparison) missedBeyondEndsOfFiles() (missed int) {
	for _, one := range c.sweepd {
		o := one.outcomes[0]
		if c.reader != readers.Rsyslog || readers.OnlyEndsOfFiles(o.gaps, one.printed, limit) != nil {
			missed += o.missed
		}
	}
	return missed
}

func (all comparisons) judgeAgainstKubelet(kubeletCounted float64) {
	// Two runs of one rotator differ by a few writes at either end of a pause.
	beyond := worst{what: "other cells: points missed beyond the kubelet's", most: 0.5}
	twice := worst{what: "the healthy one of two collectors, and one that reads .gz files: lines twice"}
	metric := worst{what: "other cells: percent by which " + missedMetric + " is off", most: 5}
	var kubeletMissed float64
	hasKubectl := false
	for _, c := range all {
		for reader, kind := range []readers.Kind{c.reader, c.companion}[:c.readerCount()] {
			name, ours := fmt.Sprintf("%s (%s)", c, kind), c.sweepd.sum(reader)
			// A kubelet that was not run is taken to have missed nothing.
			beyond.add(name, c.sweepd.percent(ours.missed)-c.kubelet.percent(c.kubelet.sum(reader).missed))
			if reader == 1 || kind == readers.OpenTelemetryGzip {
				twice.add(name, float64(ours.twice))
			}
			if kind == readers.Kubectl {
				kubeletMissed, hasKubectl = kubeletMissed+ours.missedBytes, true
			} else {
				metric.add(name, percentOff(ours.counted, ours.missedBytes))
			}
		}
	}
	if hasKubectl {
		metric.add("kubectl, all cells", percentOff(kubeletCounted, kubeletMissed))
	}
	judgeAll(&beyond, &twice, &metric)
}

func percentOff(counted, truth float64) float64 {
	return 100 * math.Abs(counted-truth) / max(truth, 1)
}
