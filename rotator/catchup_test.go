package rotator

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/readers"
)

// catchUpFiles returns a container's catch-up files, their links and its backlogs.
func (f *fixture) catchUpFiles(c *embedded.Container) []string {
	var found []string
	for _, pattern := range []string{filepath.Dir(c.Path) + "/00*.log", filepath.Dir(c.Path) + "/.catch-up*", f.options.PodLogsDir + "/../containers/R-*"} {
		matches, _ := filepath.Glob(pattern)
		found = append(found, matches...)
	}
	return found
}

func (f *fixture) awaitNoCatchUpFiles(c *embedded.Container) {
	f.Helper()
	f.await(func() error {
		if left := f.catchUpFiles(c); len(left) > 0 {
			return fmt.Errorf("%v are left", left)
		}
		return nil
	})
}

// fallBehind pauses a collector for that many rotations, and returns the number of the last line.
func (f *fixture) fallBehind(c *embedded.Container, reader *readers.Reader, rotations int) int {
	f.Helper()
	reader.Await(c.Print(100))
	reader.Pause()
	f.fill(c, rotations)
	return c.Print(2 << 10)
}

func (f *fixture) exit(c *embedded.Container) {
	f.Helper()
	c.Exit(0)
	f.rotator.tracker.Resync()
	f.awaitState(c, "exited", func(state tracker.State) bool { return !state.MayRun() })
}

func TestACollectorMissesNothingThroughAPause(t *testing.T) {
	t.Parallel()
	for _, kind := range []readers.Kind{
		readers.OpenTelemetry, readers.OpenTelemetryRotated, readers.Rsyslog, readers.FluentBitImitation,
		readers.Filebeat, readers.Vector, readers.Promtail, readers.Fluentd, readers.Datadog,
	} {
		t.Run(string(kind), func(t *testing.T) {
			f := parallel(t)
			f.options.MaxFiles = 5
			c := f.startTracking()
			reader := f.collect(c, kind)
			last := f.fallBehind(c, reader, 7)
			f.awaitMetric(4, "sweepd_compressed_files_total") // One of them finds plain files by itself.
			reader.Resume()
			reader.AwaitWhole(last)
			f.awaitMetric(3*readerLimit, "sweepd_catch_up_bytes_total")
			f.wantMetric(0, "sweepd_reader_missed_bytes_total")
			// sweepd logs and the archive go by this listing.
			if runs, err := f.rotator.node.Logs.Runs(f.rotator.node.Index.Get(c.ID).Dir); len(runs) != 1 || len(f.catchUpFiles(c)) == 0 {
				t.Errorf("beside %v, the runs are %v (%v)", f.catchUpFiles(c), runs, err)
			}
		})
	}
}

func TestAHealthyCollectorGetsEachLineOnce(t *testing.T) {
	eachFlavour(t, func(f *fixture) {
		c := f.startTracking()
		reader := f.collect(c, readers.OpenTelemetry)
		f.fill(c, 12)
		reader.AwaitWhole(c.Print(2 << 10))
	})
}

func TestACollectorMissesNothingThroughItsRestart(t *testing.T) {
	t.Parallel()
	// The first starts at the end, the second where it was, and the third at its old offset in the new file.
	for _, kind := range []readers.Kind{readers.OpenTelemetry, readers.Filebeat, readers.Promtail} {
		t.Run(string(kind), func(t *testing.T) {
			f := parallel(t)
			c := f.startTracking()
			reader := f.collect(c, kind)
			reader.Await(c.Print(readerLimit / 8))
			reader.Terminate()
			f.fill(c, 3)
			last := c.Print(readerLimit / 3)
			reader.StartAgain()
			reader.AwaitAll(last)
			if twice := reader.Duplicated(); twice > last/10 {
				t.Errorf("%d of %d lines came twice", twice, last)
			}
		})
	}
}

func TestACollectorThatComesBackToAnEmptyFileIsCaughtUp(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	reader := f.collect(c, readers.OpenTelemetry)
	reader.Terminate()
	last := f.fill(c, 2)
	reader.StartAgain()
	reader.AwaitAll(last)
}

func TestAgentsThatEachLiveForAMomentStillCatchANewCollectorUp(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	first := c.Print(2 << 10)
	reader := readers.Start(f, readers.Promtail, c.Path, readers.Options{Speed: 20})
	reader.Await(first)
	f.awaitReaders(c, 1)
	reader.Pause()
	for range 4 {
		f.fill(c, 1)
		f.stop()
		f.start()
	}
	last := c.Print(2 << 10)
	reader.Resume()
	reader.AwaitAll(last)
}

func TestAHealthyCollectorGetsNothingTwiceWhenAnotherRotatesAQuietLog(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	reader := f.collect(c, readers.OpenTelemetry)
	reader.Await(c.Print(100))
	time.Sleep(4 * time.Second) // By then the agent holds no copy of its descriptor.
	reader.Pause()
	c.Print(20 << 10)
	f.rotateByHand(c, "20300101-000000")
	reader.Resume()
	reader.Await(c.Print(2 << 10))
	// Whatever it was owed by mistake would come before this.
	last := f.fallBehind(c, reader, 3)
	reader.Resume()
	reader.AwaitWhole(last)
}

func TestACatchUpFileGoesWhenItsLinesReachTheAgeLimit(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	reader := f.collect(c, readers.OpenTelemetry)
	last := f.fallBehind(c, reader, 3)
	reader.Resume()
	reader.AwaitWhole(last)
	if len(f.catchUpFiles(c)) == 0 {
		t.Fatal("there is no catch-up file")
	}
	f.options.MaxAge = time.Second
	f.reconfigure()
	// Without the limit it would stay for 70 s.
	f.awaitNoCatchUpFiles(c)
	f.wantMetric(0, "sweepd_reader_missed_bytes_total")
}

func TestWhatIsOwedOutlastsTheAgent(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	reader := f.collect(c, readers.OpenTelemetry)
	f.fallBehind(c, reader, 3)
	f.stop()
	if slices.ContainsFunc(f.catchUpFiles(c), func(path string) bool { return strings.HasSuffix(path, ".log") }) {
		t.Errorf("a stopped agent left %v", f.catchUpFiles(c))
	}
	c.Print(readerLimit)
	f.rotateByHand(c, "20300101-000000")
	c.Print(readerLimit)
	f.rotateByHand(c, "20300101-000010")
	f.start()
	f.fill(c, 2)
	last := c.Print(2 << 10)
	reader.Resume()
	reader.AwaitWhole(last)
}

func TestAHealthyCollectorGetsNothingTwiceAfterTheAgentWasDown(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	reader := f.collect(c, readers.OpenTelemetry)
	reader.Await(c.Print(100))
	f.stop()
	for _, stamp := range []string{"20300101-000000", "20300101-000010"} {
		reader.Await(c.Print(readerLimit))
		f.rotateByHand(c, stamp)
	}
	reader.Await(c.Print(2 << 10))
	f.start()
	// Whatever it was owed by mistake would come before this.
	last := f.fallBehind(c, reader, 3)
	reader.Resume()
	reader.AwaitWhole(last)
}

func TestWhatIsOwedIsDeliveredAfterTheContainerExitsAndThenRemoved(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	reader := f.collect(c, readers.FluentBitImitation)
	last := f.fallBehind(c, reader, 4)
	f.exit(c)
	f.awaitMetric(3*readerLimit, "sweepd_reader_lag_bytes")
	reader.Resume()
	reader.AwaitWhole(last)
	f.awaitNoCatchUpFiles(c)
}

func holdsCompressedFile(c *embedded.Container) bool {
	links, _ := filepath.Glob("/proc/self/fd/*")
	return slices.ContainsFunc(links, func(link string) bool {
		// The file that is being copied is open for reading, and a held one is not.
		info, err := os.Lstat(link)
		target, _ := os.Readlink(link)
		return err == nil && info.Mode().Perm() == 0 && strings.HasPrefix(target, c.Path) && strings.HasSuffix(target, ".gz")
	})
}

func TestWhatIsOwedIsDeliveredAfterTheKubeletRemovesTheRun(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	reader := f.collect(c, readers.OpenTelemetry)
	last := f.fallBehind(c, reader, 4)
	f.exit(c)
	// The agent holds the files once it has looked at the exited run. Work that is under way holds them for a moment too.
	isIdle := func() bool { return f.rotator.readers.Stuck(0) == nil && f.rotator.pruner.Slow.Stuck(0) == nil }
	f.await(func() error {
		if isIdle() && holdsCompressedFile(c) && isIdle() {
			return nil
		}
		return os.ErrNotExist
	})
	files, _ := filepath.Glob(c.Path + "*")
	for _, file := range files {
		_ = os.Remove(file) // One may have been compressed since.
	}
	c.Remove()
	f.rotator.tracker.Resync()
	reader.Resume()
	reader.AwaitWhole(last)
	f.awaitNoCatchUpFiles(c)
}

func TestACollectorIsOwedALogThatItFindsLate(t *testing.T) {
	f := parallel(t)
	first := f.startTracking()
	reader := readers.Start(f, readers.OpenTelemetry, first.Path, readers.Options{AllPods: true})
	f.awaitMetric(1, "sweepd_container_log_readers")
	f.await(func() error {
		if !strings.Contains(f.page(), "sweepd_reader_lag_bytes{") {
			return os.ErrNotExist
		}
		return nil
	})
	reader.Pause()
	late := f.runtime.Run(embedded.Spec{Pod: "late", UID: "0a1c"})
	f.fill(late, 3)
	last := late.Print(2 << 10)
	reader.Resume()
	f.await(func() error { return reader.Complete(last) })
}

func TestOwedLinesThatALimitDropsAreCountedAndAnnounced(t *testing.T) {
	f := parallel(t)
	f.options.MaxFiles, f.options.ReaderWait = 2, time.Second
	c := f.startTracking()
	reader := f.collect(c, readers.OpenTelemetry)
	f.fallBehind(c, reader, 1)
	f.awaitState(c, "given up", func(state tracker.State) bool { return !state.Reading.OutranksTotal })
	for f.metric("sweepd_reader_missed_bytes_total", `reason="dropped"`) < 3*readerLimit && f.metric("sweepd_rotations_total") < 200 {
		f.fill(c, 1)
	}
	f.awaitNotice("web", "ReaderMissedLines", "raise containerLogMaxTotalSize")
	last := c.Print(2 << 10)
	reader.Resume()
	reader.Await(last)
	lineSize := f.metric("sweepd_container_log_written_bytes_total") / float64(last)
	f.await(func() error {
		counted, missed := f.metric("sweepd_reader_missed_bytes_total"), float64(reader.Missed(1, last))*lineSize
		if math.Abs(counted-missed) > missed/20 {
			return fmt.Errorf("%.0f bytes were counted, and %.0f missed", counted, missed)
		}
		return nil
	})
}
