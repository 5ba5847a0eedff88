package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

// benchHistory measures what a container with no reader has on disk after it has written 3 MiB/s for a while.
func benchHistory(t program.T) {
	span := runLength(t, 90*time.Second)
	table(fmt.Sprintf("History after %.0f s at 3 MiB/s", span.Seconds()), "Lines kept", "MiB of lines", "Files", "MiB on disk", "Peak MiB")
	kubelet := keepHistory(t, span, historyCase{label: "kubelet", pod: "kubelet"})[0]

	cluster.StartAgentWithAPI(t, defaultLimits)
	ours := keepHistory(t, span,
		historyCase{label: "sweepd", pod: "sweepd"},
		historyCase{
			label: "sweepd, `containerLogMaxTotalSize: 50Mi`", pod: "total",
			annotations: map[string]string{"sweepd.io/log-max-total-size": strconv.Itoa(total)},
		})
	fmt.Println()
	atLeast("lines kept over the kubelet's", float64(ours[0].found)/float64(kubelet.found), 1)
	atLeast("bytes of lines kept over containerLogMaxTotalSize", float64(ours[1].unpacked)/total, 4)
	atMost("peak of a container's directory over its total", float64(max(ours[0].peak, ours[1].peak))/total, 1)
}

type historyCase struct {
	label, pod  string
	annotations map[string]string
}

type keptHistory struct {
	found          int
	unpacked, peak int64
}

// keepHistory runs the cases side by side, and prints a row for each.
func keepHistory(t program.T, span time.Duration, cases ...historyCase) (kept []keptHistory) {
	var loads []cluster.Load
	for _, c := range cases {
		loads = append(loads, cluster.Load{Name: c.pod, Args: []string{"-rate=3", "-for=" + span.String()}, Annotations: c.annotations, Held: true})
	}
	cluster.StartLoads(t, loads...)
	var samplers []*lines.Sampler
	for _, load := range loads {
		samplers = append(samplers, lines.Sample(t, load.Dir(t)))
	}
	cluster.Release(t, loads...)
	time.Sleep(span + kubeletSettles)

	for i, load := range loads {
		stock := takeStock(t, load)
		k := keptHistory{found: stock.found, peak: samplers[i].Peak().Total}
		for _, file := range stock.files {
			k.unpacked += file.Size
		}
		row(cases[i].label, fmt.Sprintf("%d of %d", stock.found, stock.printed), fmt.Sprintf("%.0f", mib(k.unpacked)), fmt.Sprint(len(stock.files)),
			fmt.Sprintf("%.1f", mib(lines.UsageOf(load.Dir(t)).Total)), fmt.Sprintf("%.1f", mib(k.peak)))
		kept = append(kept, k)
	}
	removeLoads(t, loads)
	return kept
}
