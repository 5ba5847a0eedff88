package rotator

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

func (f *fixture) withArchive(ttl time.Duration) {
	f.options.ArchiveDir, f.options.ArchiveTTL, f.options.CompressionLevel = filepath.Join(f.TempDir(), "archive"), ttl, 2
}

func (f *fixture) archived(pod, run string) []string {
	dirs, err := filepath.Glob(filepath.Join(f.options.ArchiveDir, "v1", "default_"+pod+"_*", "main", run))
	program.Must(f, err)
	return dirs
}

// awaitEnded waits for a pod to have that many ended runs, and returns their directories.
func (f *fixture) awaitEnded(pod string, count int) (dirs []string) {
	f.Helper()
	f.await(func() error {
		if dirs = f.archived(pod, "*-ended-*"); len(dirs) != count {
			return fmt.Errorf("the ended runs are %q, want %d", dirs, count)
		}
		return nil
	})
	return dirs
}

// awaitLinked waits until the archive has exactly the container's files.
func (f *fixture) awaitLinked(pod string, c *embedded.Container) {
	f.Helper()
	f.await(func() error {
		dirs := f.archived(pod, "0")
		if len(dirs) != 1 {
			return fmt.Errorf("the open runs are %q", dirs)
		}
		if shapeOf(dirs[0]) != shapeOf(filepath.Dir(c.Path)) {
			links, _ := os.ReadDir(dirs[0])
			files, _ := os.ReadDir(filepath.Dir(c.Path))
			return fmt.Errorf("the archive has %v, and the container %v", links, files)
		}
		live, _ := os.Stat(c.Path)
		if link, _ := os.Stat(filepath.Join(dirs[0], logdir.LastName("0.log"))); !os.SameFile(live, link) {
			return fmt.Errorf("%s is not linked", c.Path)
		}
		return nil
	})
}

// readEnded tallies an ended run, which has no live file.
func (f *fixture) readEnded(dir string) lines.Disk {
	f.Helper()
	copied := f.TempDir()
	program.Must(f, os.CopyFS(copied, os.DirFS(dir)))
	program.Must(f, os.WriteFile(filepath.Join(copied, "0.log"), nil, 0o600))
	disk, err := lines.ReadMixed(filepath.Join(copied, "0.log"))
	program.Must(f, err)
	return disk
}

func TestADeletedPodsLogsStayCompressedForTheTTL(t *testing.T) {
	f := parallel(t)
	f.withArchive(4 * time.Second)
	f.start()
	c := f.pod("web")
	f.fill(c, 2)
	f.awaitShape(c, "L G G")
	f.awaitLinked("web", c)
	last := c.Print(1000)
	deletedAt := time.Now()
	f.runtime.DeletePod(c)

	dir := f.awaitEnded("web", 1)[0]
	f.awaitShapeOf(dir, "G G G")
	disk := f.readEnded(dir)
	program.Must(t, disk.Whole(last))
	program.Must(t, filepath.Walk(f.options.ArchiveDir, func(path string, info os.FileInfo, err error) error {
		if err == nil && (info.IsDir() && info.Mode().Perm() != 0o700 || !info.IsDir() && info.Mode().Perm()&^0o640 != 0) {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))

	f.awaitShapeOf(filepath.Join(f.options.ArchiveDir, "v1"), "")
	if kept := time.Since(deletedAt); kept < f.options.ArchiveTTL {
		t.Errorf("the logs went after %s", kept)
	}
	f.awaitMetric(1, "sweepd_dropped_bytes_total", `reason="archive_ttl"`)
	f.wantMetric(0, "sweepd_errors_total")
}

func TestTheArchiveKeepsNothingThatALimitDropped(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	f.options.MaxFiles, f.options.CompressionLevel = 3, 0
	f.start()
	c := f.pod("web")
	f.fill(c, 6)
	f.awaitShape(c, "L P P")
	f.awaitLinked("web", c)
	f.wantMetric(0, "sweepd_archive_bytes")
}

// archivePod has a pod log that much and be deleted, and returns the number of its last line.
func (f *fixture) archivePod(pod string, bytes int) (last int) {
	f.Helper()
	c := f.pod(pod)
	last = c.Print(bytes)
	f.awaitLinked(pod, c)
	f.runtime.DeletePod(c)
	f.await(func() error {
		if len(f.archived(pod, "0")) > 0 {
			return fmt.Errorf("%s's run has not ended", pod)
		}
		return nil
	})
	return last
}

func (f *fixture) awaitArchiveBytes(want int64) {
	f.Helper()
	f.await(func() error {
		if got := f.metric("sweepd_archive_bytes"); got != float64(want) {
			return fmt.Errorf("the archive takes %g bytes, want %d", got, want)
		}
		return nil
	})
}

func TestAFullArchiveDropsItsOldestLogs(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	f.options.ArchiveMaxSize, f.options.CompressionLevel = 100<<10, 0
	f.start()
	f.archivePod("oldest", 15<<10)
	f.archivePod("older", 15<<10)
	last := f.archivePod("newest", 45<<10)

	f.awaitEnded("oldest", 0)
	f.awaitShapeOf(f.awaitEnded("older", 1)[0], "P")
	disk := f.readEnded(f.awaitEnded("newest", 1)[0])
	program.Must(t, disk.Whole(last))
	f.awaitMetric(15<<10, "sweepd_dropped_bytes_total", `reason="archive_max_size"`)
	if bytes := f.metric("sweepd_archive_bytes"); bytes > 100<<10 {
		t.Errorf("the archive takes %g bytes", bytes)
	}
}

func TestRecordsAndDirectoriesCountTowardTheArchivesSize(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	f.options.ArchiveMaxSize = 100 << 10
	record := podinfo.Pod{Namespace: "default", Name: "labelled", UID: "uid-labelled", Labels: map[string]string{"a": strings.Repeat("x", 70<<10)}}
	program.Must(t, podinfo.At(f.options.ArchiveDir).Save(record))
	f.start()
	f.archivePod("labelled", 100)
	f.awaitArchiveBytes((72 + 16) << 10)
	f.archivePod("tiny", 100)
	f.awaitEnded("labelled", 0)
	f.awaitArchiveBytes(16 << 10)
}

func TestAnAgeThatAPodIsMadeWithAppliesInTheArchive(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	f.start()
	brief := f.runtime.Run(embedded.Spec{Pod: "brief", Annotations: map[string]string{"sweepd.io/log-max-age": "5s"}})
	brief.Print(1000)
	f.awaitShapeOf(filepath.Join(f.options.ArchiveDir, "v1", "default_brief_uid-brief", "main", "0"), "L max-age-5")
	f.runtime.DeletePod(brief)
	f.awaitMetric(1000, "sweepd_dropped_bytes_total", `reason="max_age"`)
	f.awaitEnded("brief", 0)
}

func TestARunThatReusesANameDoesNotReplaceTheArchivedOne(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	first := f.pod("etcd")
	last := first.Print(1000)
	f.start()
	f.awaitLinked("etcd", first)
	f.stop()
	f.runtime.DeletePod(first)
	second := f.pod("etcd")
	second.Print(100)

	f.start()
	f.awaitLinked("etcd", second)
	dir := f.awaitEnded("etcd", 1)[0]
	f.awaitShapeOf(dir, "G")
	disk := f.readEnded(dir)
	program.Must(t, disk.Whole(last))
}

func TestLogsThatNoContainerOwnsCanBeArchived(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	c := f.pod("orphan")
	last := c.Print(1000)
	c.Remove()
	f.start()
	dir, _ := strings.CutPrefix(filepath.Dir(c.Path), f.runtime.PodLogs+"/")
	program.Must(t, f.rotator.Archive(dir))
	f.runtime.DeletePod(c)
	ended := f.awaitEnded("orphan", 1)[0]
	f.awaitShapeOf(ended, "G")
	disk := f.readEnded(ended)
	program.Must(t, disk.Whole(last))
}
