package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

const sternVersion = "1.34.0"

// stern returns the program's path. The first call installs it, which takes a network, so it must come before the cluster.
func stern(t program.T) string { return condaProgram(t, "stern", sternVersion, "stern") }

// condaProgram installs a package from conda-forge unless it is there, and returns the path of one of its programs.
func condaProgram(t program.T, name, version, command string) string {
	cache, err := os.UserCacheDir()
	program.Must(t, err)
	prefix := filepath.Join(cache, "sweepd", name+"-"+version)
	path := filepath.Join(prefix, "bin", command)
	if _, err := os.Stat(path); err != nil {
		program.Run(t, "micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", name+"="+version)
	}
	return path
}

// installLogAPI installs the chart with the log API on, and returns the plugin's path once it gets answers.
func installLogAPI(t program.T, config string) (plugin string) {
	chart.Install(t, "{logAPI: {enabled: true, replicas: 1}, agent: {config: {"+config+"}}}")
	return awaitLogAPI(t)
}

func awaitLogAPI(t program.T) (plugin string) {
	plugin = program.Build(t, "cmd/kubectl-sweepd")
	program.Eventually(t, 2*time.Minute, func() error {
		_, err := program.Try("", plugin, "pods", "-A")
		return err
	})
	return plugin
}

type racer struct{ name, script string }

// race runs shell commands in turn, prints their median times, and returns them. All must print the same number of lines.
func race(t program.T, racers ...racer) (medians []float64) {
	times, counts := make([][]time.Duration, len(racers)), map[string]bool{}
	for range 5 {
		for i, c := range racers {
			start := time.Now()
			count, err := exec.Command("bash", "-o", "pipefail", "-c", c.script+" | wc -l").Output()
			if err != nil {
				t.Fatalf("%s: %v", c.script, err)
			}
			times[i], counts[strings.TrimSpace(string(count))] = append(times[i], time.Since(start)), true
		}
	}
	if len(counts) != 1 || counts["0"] {
		t.Fatalf("the readers must print the same lines, and printed so many: %v", counts)
	}
	table("Reader", "Lines", "Median of five")
	for i, c := range racers {
		medians = append(medians, median(times[i]).Seconds())
		for count := range counts {
			row(c.name, count, fmt.Sprintf("%.2f s", medians[i]))
		}
	}
	fmt.Println()
	return medians
}

// benchRotationUnderSearch has eight readers search without a pause while a loud container rotates.
func benchRotationUnderSearch(t program.T, search string) {
	loud := cluster.Load{Name: "loud", Args: []string{"-rate=6", "-for=20s"}, Held: true}
	cluster.StartLoads(t, loud)
	var readers errgroup.Group
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	for range 8 {
		readers.Go(func() (err error) {
			for err == nil && ctx.Err() == nil {
				_, err = program.Try("", "sh", "-c", search+" >/dev/null")
			}
			return err
		})
	}
	cluster.Release(t, loud)
	loud.Printed(t)
	stop()
	program.Must(t, readers.Wait())
	largest, _ := lines.Ratios(limit, cluster.WholeFiles(t, lines.Read, loud))
	atMost("beside eight searches: largest file over the limit", largest, 1)
}

// benchLogs sets searching against zcat and grep, and reading live logs against stern.
func benchLogs(t program.T) {
	cluster.ConfigureKubelet(t, cluster.KeepAll+idleKubelet)
	plugin := installLogAPI(t, "containerLogMaxSize: 10Mi, containerLogMaxSizeCeiling: 100Mi, containerLogMaxFiles: 1000, containerLogCompressDelay: 0s")

	history := cluster.Load{Name: "history", Args: []string{"-rate=24", "-for=22s"}}
	cluster.StartLoads(t, history)
	history.Printed(t)
	cluster.AwaitCompressed(t, history)
	fmt.Printf("Searching %.0f MiB of compressed history.\n", mib(takeStock(t, history).compressed))
	const pattern = "'invoices status=500'"
	stopProfile := profileMachine(t, "logs")
	times := race(t,
		racer{"`zcat` and `grep`", "zcat -f " + history.Live(t) + "* | grep " + pattern},
		racer{"`sweepd logs --grep`", program.Build(t, "cmd/sweepd") + " logs default/history --grep " + pattern},
		racer{"`kubectl sweepd logs --grep`", plugin + " logs history --grep " + pattern},
	)
	stopProfile()
	atLeast("sweepd logs --grep: speed over zcat and grep's", times[0]/times[1], 2)
	atLeast("kubectl sweepd logs --grep: speed over zcat and grep's", times[0]/times[2], 2)

	benchRotationUnderSearch(t, plugin+" logs history --grep "+pattern)

	// stern sees only the live file, so these never rotate.
	live := cluster.Loads("live", 4, "-lines=100000")
	for i := range live {
		live[i].Held, live[i].Annotations = false, map[string]string{"sweepd.io/log-max-size": "100Mi"}
	}
	cluster.StartLoads(t, live...)
	for _, load := range live {
		load.Printed(t)
		cluster.Kubectl(t, "label", "pod", load.Name, "app=live")
	}
	fmt.Printf("\nReading the live files of %d pods.\n", len(live))
	times = race(t,
		racer{"stern " + sternVersion, stern(t) + " -l app=live --no-follow --only-log-lines"},
		racer{"`kubectl sweepd logs`", plugin + " logs -l app=live"},
	)
	atLeast("speed over stern's", times[0]/times[1], 2)
}
