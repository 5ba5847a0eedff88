//go:build e2e

// Package rotation_test puts the agent under load beside a real kubelet and containerd.
package rotation_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

const (
	limit = 10 << 20
	// keepAll is for the kubelet and the agent alike, so that every line can be checked.
	keepAll = "containerLogMaxFiles: 100000\n"
)

func TestMain(m *testing.M) {
	cluster.Enter(keepAll)
	os.Exit(m.Run())
}

// wholeFiles checks every line of the pods, once they have finished, and returns their files.
func wholeFiles(t *testing.T, read func(string) (lines.Disk, error), loads ...cluster.Load) (files []lines.File) {
	t.Helper()
	for _, load := range loads {
		load.Printed(t)
	}
	for _, load := range loads {
		files = append(files, lines.AwaitWhole(t, read, load.Live(t), load.Printed(t)).Files...)
	}
	return files
}

// awaitCompressed waits until the pods' directories hold the live file and archives, and nothing else, and has gzip test those.
func awaitCompressed(t *testing.T, loads ...cluster.Load) {
	t.Helper()
	for _, load := range loads {
		dir := load.Dir(t)
		var archives []string
		program.Eventually(t, time.Minute, func() error {
			archives = nil
			entries, err := os.ReadDir(dir)
			for _, entry := range entries {
				if strings.HasSuffix(entry.Name(), ".gz") {
					archives = append(archives, filepath.Join(dir, entry.Name()))
				} else if entry.Name() != "0.log" {
					return fmt.Errorf("%s has %s", dir, entry.Name())
				}
			}
			return err
		})
		if len(archives) == 0 {
			t.Fatalf("%s has no archive", dir)
		}
		program.Run(t, "gzip", append([]string{"-t"}, archives...)...)
	}
}

func wantLargest(t *testing.T, files []lines.File, limit int64, most float64) (median float64) {
	t.Helper()
	largest, median := lines.Ratios(limit, files)
	t.Logf("%d files: the largest is %.2f times the limit, and the median %.2f", len(files), largest, median)
	if largest > most {
		t.Errorf("the largest file is %.3f times the limit, want at most %.2f", largest, most)
	}
	return median
}
