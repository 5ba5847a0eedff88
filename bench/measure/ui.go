package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/sweepd/sweepd/test/browser"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

const (
	tailRate = 5000
	// scrollStride is the lines that a frame moves, as when the scrollbar is dragged.
	scrollStride = 500
	// uiSamples is how often the memory is read in each part.
	uiSamples = 10
)

// pageBench is the plugin, and its page in Chromium.
type pageBench struct {
	t       program.T
	plugin  *program.Process
	browser *browser.Browser
	tab     *browser.Tab
	origin  string
}

// benchUI measures the page against the real log API.
func benchUI(t program.T) {
	lines := countFrom(t, "BENCH_LINES", 1_000_000)
	cluster.ConfigureKubelet(t, cluster.KeepAll+idleKubelet)
	plugin := installLogAPI(t, "containerLogMaxSize: 10Mi, containerLogMaxSizeCeiling: 100Mi, containerLogMaxFiles: 1000")
	history := cluster.Load{Name: "history", Args: []string{"-per-second=50000", fmt.Sprint("-lines=", lines)}}
	cluster.StartLoads(t, history)
	if printed := history.Printed(t); printed != lines {
		t.Fatalf("the pod printed %d lines of %d", printed, lines)
	}
	p := pageBench{t: t, browser: browser.Start(t)}
	p.plugin, p.tab = p.browser.Launch(t, exec.Command(plugin, "ui", "--no-open", "--port=0"))
	p.tab.Await("#total", "lines")
	p.origin, _, _ = strings.Cut(p.tab.Address(), "?")

	p.scroll(lines)
	p.longLine()
	p.tail(runLength(t, 5*time.Minute))
}

func (p pageBench) scroll(lines int) {
	p.tab.Visit(p.origin + "?pod=history")
	p.tab.Await(".row", fmt.Sprintf("seq=%d ", lines))
	start, reached := time.Now(), lines
	p.measure(fmt.Sprintf("Scrolling through %d lines", lines), func(sample int) {
		share := lines / uiSamples
		if sample == uiSamples-1 {
			share = lines
		}
		scrolled := p.tab.Scroll(-scrollStride, share)
		if scrolled.Fault != "" {
			p.t.Fatalf("%s", scrolled.Fault)
		}
		reached = scrolled.Lowest
	})
	fmt.Printf("- seconds for all: %.0f\n", time.Since(start).Seconds())
	atMost("lines that were not reached", float64(reached-1), 0)
}

func (p pageBench) tail(span time.Duration) {
	load := cluster.Load{Name: "live", Args: []string{fmt.Sprint("-per-second=", tailRate)}}
	cluster.StartLoads(p.t, load)
	p.tab.Visit(p.origin + "?pod=live&live=1")
	p.tab.Await(".row", "seq=")
	p.tab.Await("#state", "Live")
	start, first := time.Now(), p.tab.NewestNumber()
	p.measure(fmt.Sprintf("Tailing %d lines a second for %s", tailRate, span), func(int) { time.Sleep(span / uiSamples) })
	shown := p.tab.NewestNumber()
	rate := float64(shown-first) / time.Since(start).Seconds()
	printed := load.Finish(p.t)
	atLeast("thousands of lines shown a second", rate/1000, 0.97*tailRate/1000)
	atMost("seconds that the page was behind at the end", float64(printed-shown)/tailRate, 2)
	p.tab.Await(".row", fmt.Sprintf("seq=%d ", printed))
	if scrolled := p.tab.Scroll(-scrollStride, 4*tailRate); scrolled.Fault != "" {
		p.t.Fatalf("%s", scrolled.Fault)
	}
}

func (p pageBench) longLine() {
	const script = `yes 'a word' | head -c 1048576 | tr '\n' ' '; echo end; sleep 1000`
	cluster.Apply(p.t, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: long}, spec: {nodeName: %s, hostNetwork: true,
  automountServiceAccountToken: false, containers: [{name: main, image: %s, command: [sh, -c, %q]}]}}`, cluster.Node, cluster.Busybox, script))
	program.Eventually(p.t, time.Minute, func() error {
		if text, err := program.Try("", "kubectl", "logs", "long"); !strings.HasSuffix(text, "end\n") {
			return fmt.Errorf("the line is not whole: %w", err)
		}
		return nil
	})
	p.tab.Visit(p.origin + "?pod=none")
	p.tab.Await("#end", "no logs")
	p.watchFrames()
	p.tab.Click("#scope a", "none")
	p.tab.Click("#pods a", "long")
	p.tab.Enter("#query", "word")
	p.tab.Await("mark", "word")
	p.tab.Click("#wrap", "")
	p.tab.Click(".row .time", "")
	p.tab.Await(".whole > :last-child", "end")
	p.tab.Click("#wrap", "")
	fmt.Print("\nShowing, wrapping and unfolding a line of 1 MiB, with highlights:\n\n")
	atMost("longest pause between frames, ms", slices.Max(p.takeFrames()), 500)
}

// watchFrames records the milliseconds between the page's frames.
func (p pageBench) watchFrames() {
	browser.Eval[bool](p.tab, `() => {
		let last = performance.now();
		window.pauses = [];
		requestAnimationFrame(function next() {
			const now = performance.now();
			pauses.push(now - last);
			last = now;
			requestAnimationFrame(next);
		});
		return true;
	}`)
}

func (p pageBench) takeFrames() []float64 {
	return browser.Eval[[]float64](p.tab, `() => new Promise(done => requestAnimationFrame(() => done(pauses.splice(0))))`)
}

// measure runs the steps of one part. Memory is flat if its highest reading is close to the third, by when the page holds all that it will.
func (p pageBench) measure(title string, step func(sample int)) {
	table(title, "JavaScript heap", "Renderer, resident", "Plugin, resident")
	p.watchFrames()
	var pauses, heap, renderer, plugin []float64
	for sample := range uiSamples {
		step(sample)
		pauses = append(pauses, p.takeFrames()...)
		heap = append(heap, mib(p.tab.Heap()))
		renderer = append(renderer, mib(p.browser.RendererResident(p.t)))
		plugin = append(plugin, mib(program.UsageOf(p.t, p.plugin.PID()).Resident))
		p.takeFrames() // The forced collection is not the page's doing.
		row(fmt.Sprintf("%d%%", 100*(sample+1)/uiSamples),
			fmt.Sprintf("%.1f MiB", heap[sample]), fmt.Sprintf("%.0f MiB", renderer[sample]), fmt.Sprintf("%.0f MiB", plugin[sample]))
	}
	growth := func(readings []float64) float64 { return slices.Max(readings[2:]) - readings[2] }
	slices.Sort(pauses)
	fmt.Println()
	atMost("99th percentile of the pauses between frames, ms", pauses[len(pauses)*99/100], 100)
	atMost("longest pause between frames, ms", slices.Max(pauses), 500)
	atMost("growth of the JavaScript heap, MiB", growth(heap), 5)
	atMost("growth of the renderer, MiB", growth(renderer), 64)
	atMost("growth of the plugin, MiB", growth(plugin), 16)
}
