package rotator

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

// ignoreReopens has the runtime say yes and do nothing. The channel has the time of each call.
func (f *fixture) ignoreReopens() <-chan time.Time {
	calls := make(chan time.Time, 1000)
	f.runtime.OnReopen(func(context.Context, string, func() error) error {
		calls <- time.Now()
		return nil
	})
	return calls
}

// wantBackoff waits for two calls, while the container prints on.
func (f *fixture) wantBackoff(c *embedded.Container, calls <-chan time.Time) {
	f.Helper()
	f.await(func() error {
		if c.Print(1); len(calls) < 2 {
			return fmt.Errorf("there were %d calls", len(calls))
		}
		return nil
	})
	if first, second := <-calls, <-calls; second.Sub(first) < 5*time.Second {
		f.Errorf("the second call came after %s", second.Sub(first))
	}
	f.log.Await(f, "opened no new file")
	f.wantMetric(0, "sweepd_rotations_total")
}

func TestAReopenThatDoesNothingIsAFailure(t *testing.T) {
	eachFlavour(t, func(f *fixture) {
		c := f.pod("kata")
		calls := f.ignoreReopens()
		f.start()
		c.Print(testLimit)
		f.wantBackoff(c, calls)

		// `kubectl logs` reads only the live file.
		f.await(func() error {
			disk, err := lines.Read(c.Path)
			if err != nil || len(disk.Files) != 1 {
				return fmt.Errorf("the files are %+v: %w", disk.Files, err)
			}
			return disk.Whole(c.Print(0))
		})
		f.await(func() error {
			if f.rotator.Status().RotationFailure == nil {
				return fmt.Errorf("the status is %+v", f.rotator.Status())
			}
			return nil
		})

		f.runtime.OnReopen(nil)
		f.awaitMetric(1, "sweepd_rotations_total")
		f.awaitState(c, "watched", func(state tracker.State) bool { return state.Phase == tracker.Watched })
		program.Must(f, f.rotator.Status().RotationFailure)
		c.Print(1)
		f.whole(c)
	})
}

func TestAReopenThatDoesNothingForTheKubeletIsNotRepeatedAtOnce(t *testing.T) {
	eachFlavour(t, func(f *fixture) {
		c := f.pod("kata")
		c.Print(1)
		calls := f.ignoreReopens()
		program.Must(f, os.Rename(c.Path, c.Path+".20260101-000000"))
		f.start()
		f.wantBackoff(c, calls)
	})
}

// Pruning reads a container's first rotated file for its oldest line. Where it did so before the monitor had seen the
// new file, as on a loaded node, that passed for a reader of the new file, which then grew until the kubelet rotated it.
func TestTheAgentDoesNotTakeItselfForAReader(t *testing.T) {
	f := parallel(t)
	f.options.ReaderWait = time.Hour
	c, neighbour := f.pod("web"), f.pod("neighbour")
	printFor := func(span time.Duration, c *embedded.Container) {
		for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			c.Print(1)
		}
	}
	reopened := make(chan struct{})
	finishReopen := sync.OnceFunc(func() { close(reopened) })
	defer finishReopen()
	f.runtime.OnReopen(func(_ context.Context, _ string, reopen func() error) error {
		<-reopened
		return reopen()
	})
	f.start()
	printFor(100*time.Millisecond, c)
	c.Print(testLimit)

	f.awaitShape(c, "L P")
	printFor(100*time.Millisecond, neighbour) // Its lines keep the monitor at work.
	f.reconfigure()
	f.awaitState(c, "pruned", func(state tracker.State) bool { return !state.History.Oldest.IsZero() })
	printFor(100*time.Millisecond, neighbour)
	finishReopen()
	f.awaitEmpty(c)

	printFor(500*time.Millisecond, c)
	f.fill(c, 2)
	f.whole(c)
}

func TestAFileIsNotPutBackWhileItIsCompressed(t *testing.T) {
	f := parallel(t)
	f.options.CompressionLevel = 1
	reached, goOn := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(goOn) })
	defer release()
	holdUp := sync.OnceFunc(func() {
		close(reached)
		<-goOn
	})
	f.before = func(step string) error {
		if step == "publish" {
			holdUp()
		}
		return nil
	}
	c := f.pod("web")
	f.start()
	f.fill(c, 1)
	<-reached
	// With this time, the live file looks like one that the runtime never opened.
	program.Must(t, os.Chtimes(c.Path, time.Time{}, time.Now().Add(-time.Minute)))
	f.exit(c)
	time.Sleep(100 * time.Millisecond) // Nothing is to happen, and putting it back would take far less.
	release()
	f.awaitMetric(1, "sweepd_compressed_files_total")
	f.awaitShape(c, "L G")
	f.whole(c)
}
