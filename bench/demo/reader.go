package main

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

// showPausedReader fails if the reader misses or repeats a line, or if the container passes its total.
func showPausedReader(t program.T, n node) {
	const (
		before, pause, after = 4 * time.Second, 8 * time.Second, 6 * time.Second
		files                = 5
		total                = files * limit
	)
	p := n.run(t, pod{
		name: "orders", rate: 3, duration: before + pause + after,
		annotations: map[string]string{"sweepd.io/log-max-files": fmt.Sprint(files)},
	})
	fmt.Printf("\n2. A paused reader misses nothing. An imitation of Promtail freezes for %s.\n", pause)
	fmt.Printf("   It gets what it missed, within the container's total of %d MiB.\n\n", total/mib)
	reader := readers.Start(t, readers.Promtail, p.container.Path, readers.Options{Speed: 5})
	reader.Await(firstLines)
	disk := lines.Sample(t, filepath.Dir(p.container.Path))

	var screen display
	show := func(duration time.Duration, state string) {
		screen.animate(duration, func() []string {
			return []string{fmt.Sprintf("%s  %-7s at line %d", p.bar(), state, reader.Last())}
		})
	}
	p.startLoad(t)
	show(before, "reading")
	reader.Pause()
	show(pause, "PAUSED")
	reader.Resume()
	show(after, "reading")

	printed := lines.AwaitPrinted(t, p.control)
	reader.AwaitWhole(printed)
	reader.Stop()
	peak := disk.Peak().Total
	if peak > total {
		t.Fatalf("the logs of %s took %.1f MiB, which is more than their total", p.name, float64(peak)/mib)
	}
	fmt.Printf("\n   The reader got %d of %d lines, each once.\n", reader.Delivered(), printed)
	fmt.Printf("   %.1f MiB came through a catch-up file, and the logs took at most %.1f MiB.\n",
		n.agent.Metric("sweepd_catch_up_bytes_total")/mib, float64(peak)/mib)
}
