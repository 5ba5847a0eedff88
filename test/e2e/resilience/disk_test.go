//go:build e2e

package resilience

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

const smallLimit = 256 << 10

// settingsFor leaves out resyncs, so that the agent must notice by itself.
func settingsFor(runtime *embedded.Runtime) string {
	return runtime.Settings() + "containerLogMaxSize: 256Ki\ncontainerLogCompressDelay: 0s\ncontainerLogMonitorInterval: 1h\n"
}

// onSmallDisk starts a runtime whose logs are on a filesystem of 16 MiB.
func onSmallDisk(t *testing.T) *embedded.Runtime {
	t.Parallel()
	runtime := embedded.Start(t, embedded.Containerd)
	program.Must(t, unix.Mount("tmpfs", runtime.PodLogs, "tmpfs", 0, "size=16m"))
	t.Cleanup(func() { program.Must(t, unix.Unmount(runtime.PodLogs, unix.MNT_DETACH)) })
	return runtime
}

func freeOn(t *testing.T, runtime *embedded.Runtime) int64 {
	var stat unix.Statfs_t
	program.Must(t, unix.Statfs(runtime.PodLogs, &stat))
	return int64(stat.Bavail) * stat.Frsize
}

// fillDisk leaves that much free, and returns the file that takes the rest.
func fillDisk(t *testing.T, runtime *embedded.Runtime, free int64) string {
	path := filepath.Join(runtime.PodLogs, "filler")
	program.Must(t, os.WriteFile(path, make([]byte, freeOn(t, runtime)-free), 0o600))
	return path
}

func awaitRotated(t *testing.T, c *embedded.Container, suffixes ...string) (paths []string) {
	t.Helper()
	program.Eventually(t, time.Minute, func() error {
		paths, _ = filepath.Glob(c.Path + ".*")
		if !slices.EqualFunc(paths, suffixes, strings.HasSuffix) {
			return fmt.Errorf("the rotated files are %q, want them to end in %q", paths, suffixes)
		}
		return nil
	})
	return paths
}

func TestAFullDiskStopsOnlyCompression(t *testing.T) {
	t.Parallel()
	// With the second, the archive is begun, and the disk fills while it is written.
	for _, free := range []int64{0, smallLimit / 2} {
		t.Run(fmt.Sprint(free, " bytes free"), func(t *testing.T) {
			runtime := onSmallDisk(t)
			c := runtime.Run(embedded.Spec{Pod: "web"})
			program.Must(t, os.WriteFile(c.Path+".20200101-000000_000.gz", []byte("to be pruned"), 0o640))
			noise := make([]byte, smallLimit*3/4)
			_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
			c.Write("stdout", []byte(base64.StdEncoding.EncodeToString(noise)+"\n"))
			written, err := os.ReadFile(c.Path)
			program.Must(t, err)
			filler := fillDisk(t, runtime, free)

			agent := cluster.StartAgent(t, settingsFor(runtime)+"containerLogMaxFiles: 2")
			agent.Log.Await(t, "no space left on device")
			agent.AwaitMetric(2, "sweepd_errors_total", `operation="compress"`)
			if kept := program.Run(t, "cat", awaitRotated(t, c, "60")[0]); kept != string(written) {
				t.Errorf("the rotated file has %d bytes of %d", len(kept), len(written))
			}

			program.Must(t, os.Remove(filler))
			if kept := program.Run(t, "zcat", awaitRotated(t, c, "60.gz")[0]); kept != string(written) {
				t.Errorf("the archive has %d bytes of %d", len(kept), len(written))
			}
		})
	}
}

func TestAReadOnlyDirectoryIsReportedAndRetried(t *testing.T) {
	runtime := onSmallDisk(t)
	c := runtime.Run(embedded.Spec{Pod: "web"})
	dir := filepath.Dir(c.Path)
	program.Must(t, unix.Mount(dir, dir, "", unix.MS_BIND, ""))
	program.Must(t, unix.Mount("", dir, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	agent := cluster.StartAgent(t, settingsFor(runtime))
	last := c.Print(smallLimit)
	agent.Log.Await(t, "read-only file system")
	agent.AwaitMetric(2, "sweepd_errors_total", `operation="rotate"`)

	program.Must(t, unix.Unmount(dir, unix.MNT_DETACH))
	awaitRotated(t, c, ".gz")
	lines.AwaitWhole(t, lines.Read, c.Path, last)
}

func TestTheFloorOfFreeSpace(t *testing.T) {
	runtime := onSmallDisk(t)
	agent := cluster.StartAgent(t, settingsFor(runtime)+cluster.KeepAll+"nodeLogMinFree: 75%\ncontainerLogCompressionLevel: 0")
	quiet, noisy := runtime.Run(embedded.Spec{Pod: "quiet"}), runtime.Run(embedded.Spec{Pod: "noisy"})
	last := quiet.Fill(t, smallLimit, 3)
	noisy.Fill(t, smallLimit, 24)
	program.Eventually(t, time.Minute, func() error {
		if free := freeOn(t, runtime); free < 12<<20 {
			return fmt.Errorf("only %d bytes are free", free)
		}
		return nil
	})
	lines.AwaitWhole(t, lines.Read, quiet.Path, last)
	if free := freeOn(t, runtime); free > 12<<20+2*smallLimit {
		t.Errorf("%d bytes are free: more was dropped than the floor asks", free)
	}

	fillDisk(t, runtime, 1<<20)
	agent.Log.Await(t, "Something else fills the disk")
	for _, c := range []*embedded.Container{quiet, noisy} {
		awaitRotated(t, c, "")
		program.Eventually(t, time.Minute, func() error { // The file may be compressed under the reader.
			disk, err := lines.Read(c.Path)
			if newest := c.Print(0); err == nil && disk.Last != newest {
				err = fmt.Errorf("%s ends at line %d, want %d", c.Path, disk.Last, newest)
			}
			return err
		})
	}
}
