// Command demo runs the real agent against the embedded runtime with a few loud
// containers, in temporary folders, and ends by checking every line.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

const (
	limit    = 10 << 20
	loadTime = 15 * time.Second
	settings = `
archive: {dir: %s}
containerLogMaxSize: 10Mi
containerLogMaxFiles: 1000
containerLogCompressDelay: 1s
gc: {interval: 0s}`
)

type pod struct {
	name      string
	rate      int
	control   string
	container *embedded.Container
}

func main() {
	if !program.Standalone(demo) {
		os.Exit(1)
	}
}

func demo(t program.T) {
	fmt.Println("Building the agent and the load generator...")
	loadgen := program.Build(t, "bench/loadgen")
	runtime := embedded.Start(t, embedded.Containerd)
	agent := cluster.StartAgent(t, runtime.Settings()+fmt.Sprintf(settings, t.TempDir()))

	pods := []pod{{name: "checkout", rate: 12}, {name: "search", rate: 6}, {name: "billing", rate: 2}}
	for i := range pods {
		p := &pods[i]
		p.control = t.TempDir()
		program.Must(t, os.WriteFile(filepath.Join(p.control, "start"), nil, 0o644))
		p.container = runtime.Run(embedded.Spec{Pod: p.name, Command: []string{
			loadgen, "-exit", fmt.Sprint("-rate=", p.rate), "-for=" + loadTime.String(), "-control=" + p.control,
		}})
	}
	fmt.Printf("Three containers write for %s. Each bar is a live file, and its end is the limit of 10 MiB.\n\n", loadTime)
	watch(pods)

	fmt.Println("\nChecking every line...")
	for _, p := range pods {
		disk := lines.AwaitWhole(t, lines.Read, p.container.Path, lines.AwaitPrinted(t, p.control))
		largest, _ := lines.Ratios(limit, disk.Files)
		fmt.Printf("%-9s %7d lines in %2d files, each once and in order; the largest file is %.2f times the limit\n", p.name, disk.Lines, len(disk.Files), largest)
	}
	usage := program.UsageOf(t, agent.PID())
	fmt.Printf("The agent used %.1f s of CPU and at most %d MiB of memory.\n", usage.CPU.Seconds(), usage.PeakResident>>20)
	agent.Stop(syscall.SIGTERM)
}

// watch redraws in place on a terminal, and prints a frame now and then elsewhere.
func watch(pods []pod) {
	const width = 40
	period, redraw := 3*time.Second, "\n"
	if info, err := os.Stdout.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		period, redraw = 50*time.Millisecond, fmt.Sprintf("\x1b[%dA", len(pods))
	}
	for start, before := time.Now(), ""; time.Since(start) < loadTime; before = redraw {
		time.Sleep(period)
		fmt.Print(before)
		for _, p := range pods {
			var size int64
			if info, err := os.Stat(p.container.Path); err == nil {
				size = info.Size()
			}
			rotated, _ := filepath.Glob(p.container.Path + ".*[0-9]")
			archives, _ := filepath.Glob(p.container.Path + ".*.gz")
			fmt.Printf("%-9s %2d MiB/s |%-*s| %4.1f MiB, %d plain, %2d gzipped\n",
				p.name, p.rate, width, strings.Repeat("#", int(size*width/limit)), float64(size)/(1<<20), len(rotated), len(archives))
		}
	}
}
