package rotator

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

// readerLimit is large beside what a collector buffers.
const readerLimit = 512 << 10

// startTracking starts a rotator that follows readers, and returns a container with a few lines.
func (f *fixture) startTracking() *embedded.Container {
	f.options.TrackReaders, f.options.CatchUp = true, true
	return f.startWaiting()
}

// startWaiting is startTracking for whatever the test has set. No kubelet rotates unless the test does.
func (f *fixture) startWaiting() *embedded.Container {
	if f.options.TrackReaders && os.Geteuid() != 0 {
		f.Skip("only root may inspect every process")
	}
	if f.options.ReaderWait == 0 {
		f.options.ReaderWait = time.Hour
	}
	f.options.MaxSize, f.options.KubeletMaxSize, f.options.CompressionLevel = readerLimit, 1<<40, 1
	f.start()
	c := f.runtime.Run(embedded.Spec{Pod: "web", UID: "0a1b"}) // OpenTelemetry takes only a hexadecimal one.
	c.Link()
	c.Print(2 << 10)
	return c
}

// collect starts a collector, and waits until the agent knows it for one.
func (f *fixture) collect(c *embedded.Container, kind readers.Kind) *readers.Reader {
	f.Helper()
	// At this speed Filebeat scans every half second, and Vector every three.
	reader := readers.Start(f, kind, c.Path, readers.Options{Speed: 20})
	f.await(func() error {
		if c.Print(100); !strings.Contains(f.page(), "sweepd_reader_lag_bytes{reader="+strconv.Quote(reader.Name)) {
			return fmt.Errorf("%s is not known", reader.Name)
		}
		return nil
	})
	return reader
}

func (f *fixture) awaitReaders(c *embedded.Container, want int) {
	f.Helper()
	f.awaitState(c, fmt.Sprint("read by ", want), func(state tracker.State) bool { return state.Reading.Readers == want })
}

// awaitPostponed waits until the live file has been left to grow for a while, and checks that it is still whole.
func (f *fixture) awaitPostponed(c *embedded.Container) {
	f.Helper()
	rotations := f.metric("sweepd_rotations_total")
	f.awaitState(c, "postponed", func(state tracker.State) bool { return state.Phase == tracker.Postponed })
	f.awaitMetric(f.metric("sweepd_reader_wait_seconds_total")+0.5, "sweepd_reader_wait_seconds_total")
	f.wantMetric(rotations, "sweepd_rotations_total")
}

// rotateAsKubelet rotates the file, and waits until the agent has seen the next.
func (f *fixture) rotateAsKubelet(c *embedded.Container, second int) {
	f.Helper()
	f.rotateByHand(c, fmt.Sprintf("20300101-0000%02d", second))
	next, err := f.rotator.node.Logs.Peek(f.rotator.node.Index.Get(c.ID).File)
	program.Must(f, err)
	f.awaitState(c, "on the next file", func(state tracker.State) bool { return state.Live.Inode == next.Inode })
}

// follow starts `tail -F`, which stands for any reader that takes no catch-up file.
func (f *fixture) follow(c *embedded.Container) *os.Process {
	tail := exec.Command("tail", "-F", "-s", "0.05", c.Path)
	program.Must(f, tail.Start())
	f.Cleanup(func() {
		_ = tail.Process.Kill()
		_ = tail.Wait()
	})
	return tail.Process
}

func TestOfTwoCollectorsTheOneThatLagsLeavesThePaceToTheKubelet(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	healthy, paused := f.collect(c, readers.OpenTelemetry), f.collect(c, readers.Promtail)
	paused.Await(c.Print(100))
	paused.Pause()
	var skipped int64
	for second := range 3 {
		healthy.Await(c.Print(readerLimit))
		f.awaitPostponed(c)
		if second > 0 {
			live, err := os.Stat(c.Path)
			program.Must(t, err)
			skipped += live.Size()
		}
		f.rotateAsKubelet(c, second)
	}
	f.awaitNotice("web", "ReaderLagging", "until the kubelet rotates it")
	last := c.Print(2 << 10)
	paused.Resume()
	paused.Await(last)

	f.awaitMetric(float64(skipped), "sweepd_reader_missed_bytes_total", `reason="other_collector"`)
	f.awaitNotice("web", "ReaderMissedLines", "kubectl sweepd logs -n default web -c main --since-time 20")
	f.wantMetric(float64(skipped), "sweepd_reader_missed_bytes_total")
	f.wantMetric(0, "sweepd_catch_up_bytes_total")
	f.wantMetric(0, "sweepd_foreign_rotations_total")
	healthy.AwaitWhole(last)
	if gaps := paused.Gaps(1, last); len(gaps) != 1 {
		t.Errorf("the paused collector missed %v, want the two files between", gaps)
	}
}

func TestLinesThatNeitherOfTwoCollectorsHasAreCaughtUp(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	both := []*readers.Reader{f.collect(c, readers.OpenTelemetry), f.collect(c, readers.Promtail)}
	for _, reader := range both {
		reader.Await(c.Print(100))
		reader.Pause()
	}
	for second := range 3 {
		c.Print(readerLimit)
		f.awaitPostponed(c)
		f.rotateAsKubelet(c, second)
	}
	last := c.Print(2 << 10)
	for _, reader := range both {
		reader.Resume()
	}
	for _, reader := range both {
		reader.AwaitWhole(last)
	}
}

func TestAReaderThatTakesNoCatchUpFileIsWaitedForUntilItGoes(t *testing.T) {
	eachFlavour(t, func(f *fixture) {
		c := f.startTracking()
		tail := f.follow(c)
		f.awaitReaders(c, 1)
		program.Must(f, tail.Signal(syscall.SIGSTOP))
		c.Print(readerLimit)
		f.awaitPostponed(c)
		program.Must(f, tail.Kill())
		f.awaitEmpty(c)
		f.awaitReaders(c, 0)
		f.wantMetric(0, "sweepd_reader_missed_bytes_total")
	})
}

func TestAFileThatTheKubeletOnlyCompressedCountsAsMissed(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	// This one holds the live file for a stalled `kubectl logs -f`, and later reads a rotated one to its end.
	shell := filepath.Join(t.TempDir(), "kubelet")
	program.Must(t, os.Symlink("/bin/sh", shell))
	kubelet := exec.Command(shell, "-c", `exec 3<"$0"; read -r rotated; exec 4<"$rotated"; cat <&4 >/dev/null; sleep 3 3<&- 4<&-; exec 4<&-; rm "$rotated"; read -r end`, c.Path)
	input, err := kubelet.StdinPipe()
	program.Must(t, err)
	program.Must(t, kubelet.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = kubelet.Wait()
	})
	f.await(func() error {
		if c.Print(100); !strings.Contains(f.page(), `sweepd_catch_up_bytes_total{reader="kubelet"`) {
			return errors.New("the kubelet is not known")
		}
		return nil
	})
	for second := range 3 {
		c.Print(readerLimit)
		f.awaitPostponed(c)
		f.rotateAsKubelet(c, second)
	}
	time.Sleep(3 * time.Second) // The kubelet compresses a file at its next check, no sooner.
	_, err = fmt.Fprintln(input, c.Path+".20300101-000001")
	program.Must(t, err)
	f.awaitMetric(readerLimit, "sweepd_reader_missed_bytes_total", `reader="kubelet"`)
}

func TestAReaderThatNeverGoesOnIsWaitedForOnce(t *testing.T) {
	f := parallel(t)
	f.options.ReaderWait = 2 * time.Second
	c := f.startTracking()
	tail := f.follow(c)
	f.awaitReaders(c, 1)
	program.Must(t, tail.Signal(syscall.SIGSTOP))
	start := time.Now()
	f.fill(c, 1)
	if waited := time.Since(start); waited < f.options.ReaderWait {
		t.Errorf("the file was left for %s", waited)
	}
	waited := f.metric("sweepd_reader_wait_seconds_total")
	f.fill(c, 2)
	if more := f.metric("sweepd_reader_wait_seconds_total") - waited; more >= f.options.ReaderWait.Seconds() {
		t.Errorf("the next files were left for %.1f s", more)
	}
}

func TestAKubeletThatDoesNotRotateIsStoodInFor(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	f.options.KubeletMaxSize = readerLimit
	f.reconfigure()
	tail := f.follow(c)
	f.awaitReaders(c, 1)
	program.Must(t, tail.Signal(syscall.SIGSTOP))
	c.Print(readerLimit)
	f.awaitPostponed(c)
	f.awaitMetric(1, "sweepd_rotations_total")
}

func TestWithoutTrackingALogThatIsBeingReadIsLeftToTheKubelet(t *testing.T) {
	f := parallel(t)
	c := f.startWaiting()
	reader := readers.Start(f, readers.OpenTelemetry, c.Path, readers.Options{})
	f.await(func() error {
		reader.Await(c.Print(100))
		if containers := f.rotator.Status().Containers; len(containers) == 0 || len(containers[0].Lags) == 0 {
			return errors.New("no reader is known")
		}
		return nil
	})
	reader.Pause()
	c.Print(readerLimit)
	f.awaitPostponed(c)
	f.awaitNotice("web", "ReaderLagging", "may not inspect")
}

func TestWithoutCatchUpACollectorThatLagsLeavesThePaceToTheKubelet(t *testing.T) {
	f := parallel(t)
	f.options.TrackReaders = true
	c := f.startWaiting()
	reader := f.collect(c, readers.OpenTelemetry)
	reader.Pause()
	c.Print(readerLimit)
	f.awaitPostponed(c)
}

func TestPassingReadersHoldNothingUp(t *testing.T) {
	for _, tracks := range []bool{true, false} {
		t.Run(fmt.Sprint("trackReaders ", tracks), func(t *testing.T) {
			f := parallel(t)
			f.options.TrackReaders = tracks
			c := f.startWaiting()
			f.awaitAsleep(c)
			program.Run(t, "cat", c.Path)
			f.fill(c, 3)
			f.awaitReaders(c, 0)
		})
	}
}

func TestReadingAFileOverAndOverMakesNoReader(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	for range 20 {
		c.Print(100)
		program.Run(t, "sha1sum", c.Path)
		f.awaitAsleep(c)
	}
	f.fill(c, 1)
}

func TestSweepdsOwnReadersHoldNothingUp(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	for range 3 {
		file, err := os.Open(c.Path)
		program.Must(t, err)
		defer file.Close()
		f.fill(c, 1)
	}
	f.awaitReaders(c, 0)
}

func TestTheRuntimeIsNotTakenForAReaderAfterACrashInMidRotation(t *testing.T) {
	f := parallel(t)
	f.options.TrackReaders, f.options.ReaderWait, f.options.KubeletMaxSize = true, time.Hour, 1<<40
	c := f.pod("web")
	c.Print(testLimit)
	program.Must(t, os.Rename(c.Path, c.Path+".20200101-000060"))
	program.Must(t, os.WriteFile(c.Path, nil, 0o640))
	f.start()
	f.awaitEmpty(c)
	f.awaitAsleep(c)
	f.fill(c, 1)
}

// startReadingGzip returns when the agent knows that the reader takes compressed files.
func (f *fixture) startReadingGzip() (*embedded.Container, *readers.Reader) {
	f.options.MaxFiles, f.options.MaxTotalSize = 3, 64*readerLimit
	c := f.startTracking()
	reader := f.collect(c, readers.OpenTelemetryGzip)
	for second := range 5 {
		reader.Await(c.Print(readerLimit / 4))
		f.rotateAsKubelet(c, second)
		reader.Await(c.Print(2 << 10))
	}
	f.awaitShape(c, "L G G G G P")
	f.awaitState(c, "known to have such a reader", func(state tracker.State) bool {
		c.Print(100)
		return state.Reading.AwaitsRead
	})
	return c, reader
}

func TestAReaderOfCompressedFilesGetsEachLineOnce(t *testing.T) {
	f := parallel(t)
	c, reader := f.startReadingGzip()
	reader.AwaitWhole(c.Print(100))
	if rotated, _ := filepath.Glob(c.Path + ".2*"); len(rotated) != 5 {
		t.Errorf("files were joined: %v", rotated)
	}
}

func TestABurstsFilesAreJoinedAlthoughSilenceFollows(t *testing.T) {
	f := parallel(t)
	f.options.MaxFiles, f.options.MaxTotalSize = 3, 64*readerLimit
	c := f.startTracking()
	f.options.CompressionLevel = 0
	f.reconfigure()
	reader := f.collect(c, readers.OpenTelemetry)
	for second := range 4 {
		reader.Await(c.Print(2 << 10))
		f.rotateAsKubelet(c, second)
	}
	f.options.CompressionLevel = 1
	f.reconfigure()
	f.awaitShape(c, "L G G")
}

func TestAReaderThatOpensANewFileBeforeItIsWatchedIsFound(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	f.fill(c, 1)
	program.Start(t, "sh", "-c", `exec 3<"$0"; echo opened >&2; exec sleep 1000`, c.Path).Log.Await(t, "opened")
	c.Print(100)
	f.awaitReaders(c, 1)
}

func TestAReaderThatStaysOnARotatedFileCountsAsACollector(t *testing.T) {
	f := parallel(t)
	c := f.startTracking()
	reader := readers.Start(f, readers.Filebeat, c.Path, readers.Options{})
	reader.Await(1)
	c.Print(100)
	f.awaitReaders(c, 1)
	// The file is rotated before it has had it open for a second.
	reader.Pause()
	f.fill(c, 1)
	f.await(func() error {
		if c.Print(100); !strings.Contains(f.page(), "sweepd_reader_lag_bytes{reader="+strconv.Quote(reader.Name)) {
			return fmt.Errorf("%s is not known", reader.Name)
		}
		return nil
	})
}

func TestWhatARestartedReaderOfCompressedFilesSkipsIsCounted(t *testing.T) {
	f := parallel(t)
	c, reader := f.startReadingGzip()
	reader.Await(c.Print(100))
	reader.Terminate()
	for second := range 3 {
		c.Print(readerLimit)
		f.rotateAsKubelet(c, 5+second)
	}
	before, skipped := c.Print(0), c.Print(readerLimit/2)
	lineSize := readerLimit / 2 / float64(skipped-before)
	reader.StartAgain()
	f.await(func() error {
		c.Print(100)
		counted, missed := f.metric("sweepd_reader_missed_bytes_total"), float64(reader.Missed(1, skipped))*lineSize
		if reader.Last() <= skipped || math.Abs(counted-missed) > missed/20 {
			return fmt.Errorf("%.0f bytes were counted, and %.0f missed", counted, missed)
		}
		return nil
	})
}
