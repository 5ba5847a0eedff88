package rotator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

// startWaiting starts a rotator that waits for readers, and returns a container whose opens it has counted from the start.
func (f *fixture) startWaiting(wait time.Duration) *embedded.Container {
	f.options.ReaderWait, f.options.KubeletMaxSize = wait, 1<<40
	c := f.pod("web")
	f.start()
	f.fill(c, 1)
	f.awaitAsleep(c)
	return c
}

// open is a reader that reads only when the test says so.
func (f *fixture) open(c *embedded.Container) *os.File {
	file, err := os.Open(c.Path)
	program.Must(f, err)
	f.Cleanup(func() { _ = file.Close() })
	return file
}

func (f *fixture) readAll(file *os.File) {
	_, err := io.Copy(io.Discard, file)
	program.Must(f, err)
}

func (f *fixture) awaitReaders(c *embedded.Container, want int) {
	f.Helper()
	f.awaitState(c, fmt.Sprint("read by ", want), func(state tracker.State) bool { return state.Reading.Readers == want })
}

// awaitHeld waits until the live file has been held for a while, and checks that it is still whole.
func (f *fixture) awaitHeld(c *embedded.Container) {
	f.Helper()
	rotations := f.metric("sweepd_rotations_total")
	f.awaitState(c, "held", func(state tracker.State) bool { return state.Phase == tracker.Held })
	f.awaitMetric(f.metric("sweepd_reader_wait_seconds_total")+0.2, "sweepd_reader_wait_seconds_total")
	f.wantMetric(rotations, "sweepd_rotations_total")
}

// readUntilRotated reads along as lines come, until the file has left the live name.
func (f *fixture) readUntilRotated(c *embedded.Container, file *os.File) {
	f.Helper()
	rotations := f.metric("sweepd_rotations_total")
	f.await(func() error {
		if f.metric("sweepd_rotations_total") > rotations {
			return nil
		}
		c.Print(1)
		f.readAll(file)
		return errors.New("it is still the live file")
	})
}

func TestOnContainerdTheLiveFileIsNeverAbsent(t *testing.T) {
	f := parallel(t)
	c := f.pod("web")
	f.before = func(step string) error {
		if _, err := os.Stat(c.Path); err != nil {
			t.Errorf("before the step %q: %v", step, err)
		}
		return nil
	}
	f.runtime.OnReopen(func(_ context.Context, _ string, reopen func() error) error {
		return errors.Join(f.before("reopen"), reopen())
	})
	f.start()
	f.fill(c, 3)
}

func TestOnCRIOTheLiveFileIsAbsentOnlyUntilItsWriterIsKnownToReplaceIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, embedded.CRIO)
	c := f.pod("web")
	var mu sync.Mutex
	var present []bool
	f.runtime.OnReopen(func(_ context.Context, _ string, reopen func() error) error {
		mu.Lock()
		defer mu.Unlock()
		_, err := os.Stat(c.Path)
		present = append(present, err == nil)
		return reopen()
	})
	f.start()
	f.fill(c, 3)
	f.awaitShape(c, "L P P P")
	f.whole(c)
	mu.Lock()
	defer mu.Unlock()
	if got := fmt.Sprint(present); got != "[false true true]" {
		t.Errorf("the live file was there at the reopens: %s", got)
	}
}

func TestAWriterThatTruncatesNeverFindsAFileToTruncate(t *testing.T) {
	t.Parallel()
	f := newFixture(t, embedded.ConmonRS)
	c := f.pod("web")
	f.start()
	f.fill(c, 3)
	f.whole(c)
}

func TestAFileIsRotatedOnlyOnceItsReaderHasReadAndHasFoundIt(t *testing.T) {
	eachFlavour(t, func(f *fixture) {
		c := f.startWaiting(time.Hour)
		first := f.open(c)
		f.awaitReaders(c, 1)
		c.Print(testLimit)
		f.awaitHeld(c)
		f.awaitNotice("web", "ReaderLagging", "containerLogMaxTotalSize")
		f.readUntilRotated(c, first)

		// It lets go of the old file, as Fluent Bit does, and finds the new one only at its next scan.
		program.Must(f, first.Close())
		c.Print(testLimit)
		f.awaitHeld(c)
		f.readUntilRotated(c, f.open(c))
		f.wantMetric(0, "sweepd_unread_rotations_total")
	})
}

func TestOfTwoReadersTheOneThatLagsHoldsTheNextFile(t *testing.T) {
	f := parallel(t)
	c := f.startWaiting(time.Hour)
	healthy := f.open(c)
	f.open(c)
	f.awaitReaders(c, 2)
	c.Print(testLimit)
	f.readUntilRotated(c, healthy)

	healthy = f.open(c)
	c.Print(testLimit)
	f.readAll(healthy)
	f.awaitHeld(c)
	f.open(c)
	f.readUntilRotated(c, healthy)
}

func TestAReaderThatNeverComesBackIsWaitedForOnce(t *testing.T) {
	f := parallel(t)
	const wait = time.Second
	c := f.startWaiting(wait)
	f.open(c)
	f.awaitReaders(c, 1)
	start := time.Now()
	f.fill(c, 1)
	if held := time.Since(start); held < wait {
		t.Errorf("the file was held for %s", held)
	}
	f.awaitReaders(c, 0)
	waited := f.metric("sweepd_reader_wait_seconds_total")
	f.fill(c, 2)
	f.wantMetric(waited, "sweepd_reader_wait_seconds_total")
}

func TestAReaderFromBeforeTheAgentsStartIsFoundByItsLease(t *testing.T) {
	f := parallel(t)
	f.options.ReaderWait = time.Hour
	c := f.pod("web")
	f.open(c)
	f.start()
	f.fill(c, 1)
	f.awaitReaders(c, 1)
	c.Print(testLimit)
	f.awaitHeld(c)
}

func TestSweepdsOwnReadersAndPassingOnesHoldNothingUp(t *testing.T) {
	f := parallel(t)
	c := f.startWaiting(time.Hour)
	for range 3 {
		logdir.MarkOwnReader(f.open(c))
		c.Print(testLimit / 2)
		_, err := os.ReadFile(c.Path)
		program.Must(t, err)
		f.fill(c, 1)
	}
}

func TestTheTotalWinsOverAReaderAndTheLossIsAnnounced(t *testing.T) {
	const total = 5 * testLimit
	f := parallel(t)
	f.options.MaxFiles, f.options.CompressionLevel = 5, 2
	c := f.startWaiting(time.Hour)
	f.open(c)
	f.awaitReaders(c, 1)
	dir := filepath.Dir(c.Path)
	for f.metric("sweepd_unread_rotations_total") == 0 && c.Print(testLimit/8) < 1e5 {
		f.await(func() error {
			if size := lines.UsageOf(dir).Total; size > total-testLimit/8 {
				return fmt.Errorf("%d bytes leave no room for the next lines", size)
			}
			return nil
		})
		f.awaitState(c, "checked", func(state tracker.State) bool {
			live, err := logdir.Root{Path: dir}.Peek("0.log")
			return err == nil && !state.Live.Differs(live)
		})
	}
	f.awaitNotice("web", "ReaderLagging", "may have missed lines")
}

func TestTheKubeletsRotationOfAHeldFileIsNoCauseForAlarm(t *testing.T) {
	f := parallel(t)
	c := f.startWaiting(time.Hour)
	f.open(c)
	f.awaitReaders(c, 1)
	for rotations := range 2 {
		c.Print(testLimit)
		f.awaitHeld(c)
		f.rotateByHand(c, fmt.Sprint("20300101-00000", rotations))
		f.awaitState(c, "on the next file", func(state tracker.State) bool { return state.Live.Size == 0 })
	}
	f.awaitMetric(1, "sweepd_unread_rotations_total")
	f.wantMetric(1, "sweepd_unread_rotations_total")
	f.wantMetric(0, "sweepd_foreign_rotations_total")
}

func TestCollectorsMissNothingThroughAPause(t *testing.T) {
	for _, kind := range []readers.Kind{readers.FluentBitImitation, readers.Filebeat, readers.Vector} {
		t.Run(string(kind), func(t *testing.T) {
			eachFlavour(t, func(f *fixture) {
				f.options.CompressionLevel = 2
				c := f.startWaiting(time.Hour)
				first := c.Print(0) + 1
				c.Print(2 << 10)
				// At this speed Filebeat scans every half second, and Vector every three.
				c.Link()
				reader := readers.Start(f, kind, c.Path, readers.Options{Speed: 20})
				f.awaitReaders(c, 1)
				printUntil := func(done func() bool) {
					f.await(func() error {
						if c.Print(testLimit / 4); !done() {
							return errors.New("it goes on printing")
						}
						return nil
					})
				}
				rotated := func(count float64) func() bool {
					want := f.metric("sweepd_rotations_total") + count
					return func() bool { return f.metric("sweepd_rotations_total") >= want }
				}

				printUntil(rotated(2))
				reader.Pause()
				end := c.Print(0) + 2000
				printUntil(func() bool { return c.Print(0) > end })
				reader.Resume()
				printUntil(rotated(2))
				last := c.Print(2 << 10)
				reader.Await(last)
				f.await(func() error {
					if gaps := reader.Gaps(first, last); len(gaps) > 0 {
						return fmt.Errorf("it missed %v", gaps)
					}
					return nil
				})
			})
		})
	}
}

func TestFilesThatAReaderHasNotSeenStayPlainAfterTheContainerExits(t *testing.T) {
	f := parallel(t)
	f.options.CompressionLevel = 2
	c := f.startWaiting(time.Hour)
	f.awaitShape(c, "L G")
	f.open(c)
	f.awaitReaders(c, 1)
	for rotations := range 3 {
		c.Print(testLimit)
		f.awaitHeld(c)
		f.rotateByHand(c, fmt.Sprint("20300101-00000", rotations))
	}
	c.Print(100)
	f.awaitState(c, "needed", func(state tracker.State) bool {
		return state.Live.Size < testLimit && !state.Reading.NeededFrom.IsZero()
	})
	c.Exit(0)
	f.rotator.tracker.Resync()
	f.awaitState(c, "exited", func(state tracker.State) bool { return !state.MayRun() })
	f.awaitAsleep(c)
	// The next pruning is for the end of the wait, and not for the two seconds that any reader gets.
	f.awaitState(c, "waiting for its reader", func(state tracker.State) bool { return time.Until(state.History.PruneAt) > time.Minute })
	if shape := shapeOf(filepath.Dir(c.Path)); !strings.HasSuffix(shape, "P P") {
		t.Errorf("the directory holds %q", shape)
	}
}

func TestReadingAFileOverAndOverMakesNoReader(t *testing.T) {
	f := parallel(t)
	c := f.startWaiting(time.Hour)
	for range 20 {
		c.Print(100)
		_, err := os.ReadFile(c.Path)
		program.Must(t, err)
		f.awaitAsleep(c)
	}
	f.fill(c, 1)
}

func TestTheRuntimeIsNotTakenForAReaderAfterACrashInMidRotation(t *testing.T) {
	f := parallel(t)
	f.options.ReaderWait = time.Hour
	c := f.pod("web")
	c.Print(testLimit)
	program.Must(t, os.Rename(c.Path, c.Path+".20200101-000000_000"))
	program.Must(t, os.WriteFile(c.Path, nil, 0o640))
	f.start()
	f.awaitEmpty(c)
	f.awaitAsleep(c)
	f.fill(c, 1)
}
