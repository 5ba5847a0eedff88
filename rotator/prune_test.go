package rotator

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

func TestAQuietContainersFileIsCompressedAfterTheDelay(t *testing.T) {
	f := parallel(t)
	f.options.CompressionLevel, f.options.CompressDelay = 2, time.Second
	c := f.pod("web")
	c.Print(testLimit)
	start := time.Now()
	f.start()
	f.awaitShape(c, "L G")
	if waited := time.Since(start); waited < time.Second-10*time.Millisecond {
		t.Errorf("compressed after %s, before the delay was over", waited)
	}
	f.whole(c)
}

func TestAFileThatSomeoneHoldsStaysPlain(t *testing.T) {
	for name, flags := range map[string]int{"reader": os.O_RDONLY, "writer": os.O_WRONLY | os.O_APPEND} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t)
			f.options.CompressionLevel = 2
			c := f.pod("web")
			holder, err := os.OpenFile(c.Path, flags, 0)
			program.Must(t, err)
			f.start()
			f.fill(c, 2)
			f.awaitShape(c, "L P G")
			program.Must(t, holder.Close())
			f.awaitShape(c, "L G G")
		})
	}
}

func TestPruningWaitsForTheRuntimeButNotForAReader(t *testing.T) {
	f := parallel(t)
	f.options.MaxFiles = 2
	c := f.pod("web")
	reader, err := os.Open(c.Path)
	program.Must(t, err)
	defer reader.Close()
	writer, err := os.OpenFile(c.Path, os.O_WRONLY, 0)
	program.Must(t, err)
	f.start()
	f.fill(c, 3)
	f.awaitMetric(testLimit, "sweepd_dropped_bytes_total", `reason="max_files"`)
	f.awaitShape(c, "L P P")
	program.Must(t, writer.Close())
	f.awaitShape(c, "L P")
	f.awaitMetric(2*testLimit, "sweepd_dropped_bytes_total", `reason="max_files"`)
	f.wantMetric(0, "sweepd_dropped_bytes_total", `reason="max_total_size"`)
}

func TestTheKubeletsFilesArePrunedByAgeWhateverTheirNames(t *testing.T) {
	f := parallel(t)
	f.options.MaxFiles = 4
	c := f.pod("web")
	f.start()
	// The kubelet's zone is far ahead at first, and then far behind.
	c.Print(1000)
	f.rotateByHand(c, "29990101-000000")
	dropped := f.fill(c, 1)
	c.Print(1000)
	f.rotateByHand(c, "20000101-000000")
	f.awaitMetric(2, "sweepd_foreign_rotations_total")
	last := f.fill(c, 2)

	f.await(func() error {
		disk, err := lines.ReadMixed(c.Path)
		if err != nil || disk.Fault != nil || disk.First != dropped+1 || disk.Last != last {
			return fmt.Errorf("kept lines %d to %d, want %d to %d (%w, %w)", disk.First, disk.Last, dropped+1, last, err, disk.Fault)
		}
		return nil
	})
	f.wantMetric(2, "sweepd_foreign_rotations_total")
	if count := strings.Count(f.log.String(), "the kubelet rotated"); count != 1 {
		t.Errorf("said %d times what to change, want once", count)
	}
}

func TestOddEntriesAreLeftAlone(t *testing.T) {
	f := parallel(t)
	f.options.MaxFiles, f.options.CompressionLevel, f.options.MaxAge, f.options.NodeMaxSize = 2, 2, time.Hour, 1
	c := f.runtime.Run(embedded.Spec{Pod: "we[b]*?", Name: "m*"})
	dir, outside := filepath.Dir(c.Path), filepath.Join(t.TempDir(), "precious")
	program.Must(t, os.WriteFile(outside, []byte("precious"), 0o600))
	program.Must(t, os.Symlink(outside, c.Path+".20200101-000000"))
	program.Must(t, syscall.Mkfifo(c.Path+".20200101-000001_000", 0o600))
	program.Must(t, os.Mkdir(c.Path+".20200101-000002.gz", 0o700))
	strangers := []string{
		"0.log.tmp", "0.log.bak", "0.log.1", "0.log.gz", "0.log.20200101-000003.tmp", "0.log.20201301-000000", "0.log.20200101-000004_1",
		"00.log.20200101-000005", "app.log.20200101-000006", "notes.txt",
	}
	for _, name := range strangers {
		program.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("not a log"), 0o600))
		program.Must(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Unix(0, 0)))
	}
	want := shapeOf(dir)

	f.start()
	f.fill(c, 3)
	f.awaitShape(c, want) // The budget has dropped every real file.
	if content, err := os.ReadFile(outside); err != nil || string(content) != "precious" {
		t.Errorf("the symlink's target holds %q, %v", content, err)
	}
	f.wantMetric(0, "sweepd_errors_total")
}

func TestLogsOutsidePodLogsDirAreLeftAlone(t *testing.T) {
	f := parallel(t)
	elsewhere := t.TempDir()
	program.Must(t, os.Mkdir(filepath.Join(elsewhere, "linked"), 0o700))
	program.Must(t, os.Symlink(filepath.Join(elsewhere, "linked"), filepath.Join(f.runtime.PodLogs, "default_linked_uid-linked")))
	outsiders := []*embedded.Container{
		f.runtime.Run(embedded.Spec{Pod: "outside", LogPath: new(filepath.Join(elsewhere, "a", "0.log"))}),
		f.runtime.Run(embedded.Spec{Pod: "dots", LogPath: new(f.runtime.PodLogs + "/../pods-2/0.log")}),
		f.pod("linked"),
	}
	f.runtime.Run(embedded.Spec{Pod: "no-log", LogPath: new("")})
	for _, c := range outsiders {
		c.Print(2 * testLimit)
	}
	f.start()
	f.log.Await(t, "is not below podLogsDir")
	f.log.Await(t, "path escapes")
	f.fill(f.pod("inside"), 2)
	for _, c := range outsiders {
		f.awaitShape(c, "L")
	}
}

func TestPodLogsDirMayBeASymlink(t *testing.T) {
	for _, runtimeUsesLink := range []bool{false, true} {
		t.Run(fmt.Sprint("the runtime uses it: ", runtimeUsesLink), func(t *testing.T) {
			f := parallel(t)
			f.options.CompressionLevel, f.options.PodLogsDir = 2, filepath.Join(t.TempDir(), "link")
			program.Must(t, os.Symlink(f.runtime.PodLogs, f.options.PodLogsDir))
			if runtimeUsesLink {
				f.runtime.PodLogs = f.options.PodLogsDir
			}
			f.start()
			c := f.pod("web")
			f.fill(c, 1)
			f.awaitAsleep(c)
			f.fill(c, 1)
			f.awaitShape(c, "L G G")
		})
	}
}

func TestACorruptArchiveNeverReplacesItsSource(t *testing.T) {
	f := parallel(t)
	f.options.CompressionLevel = 2
	c := f.pod("web")
	c.Print(1000)
	source, junk := f.rotateByHand(c, "20200101-000000_000"), []byte("\x1f\x8b\x08junk")
	program.Must(t, os.WriteFile(source+".gz", junk, 0o600))
	f.start()
	f.log.Await(t, "both stay")
	f.fill(c, 1)
	f.awaitShape(c, "L P G G")
	if content, err := os.ReadFile(source + ".gz"); err != nil || !bytes.Equal(content, junk) {
		t.Errorf("the corrupt archive now holds %q, %v", content, err)
	}
	program.Must(t, os.Remove(source+".gz"))
	f.whole(c)
}

func TestAfterTheClockSteppedBackTheNewestFilesAreKept(t *testing.T) {
	f := parallel(t)
	f.options.MaxFiles = 3
	c := f.pod("web")
	dropped := c.Print(1000)
	f.rotateByHand(c, "29990101-000000_999")
	f.start()
	f.fill(c, 2)
	f.awaitMetric(1000, "sweepd_dropped_bytes_total")
	f.awaitShape(c, "L P P")
	if disk, err := lines.Read(c.Path); err != nil || disk.Fault != nil || disk.First != dropped+1 {
		t.Errorf("kept lines from %d, want from %d (%v, %v)", disk.First, dropped+1, err, disk.Fault)
	}
}

func TestOldLinesGoFromAQuietContainerButNotFromAnExitedOnesLastFile(t *testing.T) {
	f := parallel(t)
	f.options.MaxAge, f.options.CompressionLevel = 2*time.Second, 2
	exited := f.pod("exited")
	exited.Print(1000)
	f.rotateByHand(exited, "20200101-000000")
	last := exited.Print(1000)
	exited.Exit(0)
	f.start()
	quiet := f.pod("quiet")
	f.awaitAsleep(quiet)
	start := time.Now()
	quiet.Print(1000)

	f.awaitEmpty(quiet)
	f.awaitShape(quiet, "L")
	if lived := time.Since(start); lived < f.options.MaxAge-10*time.Millisecond {
		t.Errorf("the lines went after %s", lived)
	}
	f.awaitShape(exited, "L")
	if disk, err := lines.Read(exited.Path); err != nil || disk.Last != last {
		t.Errorf("the exited container's last line is %d, want %d: %v", disk.Last, last, err)
	}
	f.wantMetric(1, "sweepd_rotations_total", `reason="age"`)
	f.awaitMetric(2000, "sweepd_dropped_bytes_total", `reason="max_age"`)
}

func TestPodsSetTheirOwnLimits(t *testing.T) {
	f := parallel(t)
	f.options.MaxSize, f.options.MaxFiles, f.options.MaxFilesCeiling = 1<<20, 2, 3
	annotated := func(pod string, annotations map[string]string) *embedded.Container {
		return f.runtime.Run(embedded.Spec{Pod: pod, Annotations: annotations})
	}
	small := annotated("small", map[string]string{"sweepd.io/log-max-size": "256Ki", "sweepd.io/log-max-files": "50"})
	annotated("typo", map[string]string{"sweepd.io/log-max-size": "5MB"})
	f.start()
	for range 4 {
		small.Print(256 << 10)
		f.awaitEmpty(small)
	}
	f.awaitMetric(512<<10, "sweepd_dropped_bytes_total")
	f.awaitShape(small, "L P P")
	f.awaitNotice("small", "InvalidLogAnnotation", "above this node's ceiling, so 3 applies")
	f.awaitNotice("typo", "InvalidLogAnnotation", "did you mean 5Mi")
	f.log.Await(t, "pod=default/typo")
	f.wantMetric(1<<20, "sweepd_container_log_limit_bytes", `pod="typo"`)
}

func TestAStaticPodThatIsMadeAgainTakesOverItsPaths(t *testing.T) {
	f := parallel(t)
	old := f.pod("etcd")
	f.start()
	f.fill(old, 1)
	f.awaitAsleep(old)
	old.Exit(0)
	program.Must(t, os.RemoveAll(filepath.Dir(filepath.Dir(old.Path))))
	again := f.pod("etcd")
	f.fill(again, 2)
	f.whole(again)
}
