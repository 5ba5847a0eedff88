package rotator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

func TestAContainerThatExitsInMidRotationMayHaveAnUnreadableDirectory(t *testing.T) {
	eachFlavour(t, func(f *fixture) {
		c := f.pod("job")
		dir := filepath.Dir(c.Path)
		var once sync.Once
		f.runtime.OnReopen(func(context.Context, string, func() error) error {
			once.Do(func() {
				c.Exit(0)
				f.rotator.node.Index.Get(c.ID).SetRuntimeState(cri.Exited)
				program.Must(f, errors.Join(os.Rename(dir, dir+".moved"), os.WriteFile(dir, nil, 0o600)))
			})
			return status.Error(codes.Unavailable, "gone")
		})
		f.start()
		c.Print(testLimit)
		f.awaitMetric(1, "sweepd_errors_total", `operation="rotate"`)
		f.awaitAsleep(c)
		f.runtime.OnReopen(nil)
		f.fill(f.pod("next"), 1)
	})
}

func TestTimesInTheFutureDoNotSuspendTheAgeLimit(t *testing.T) {
	f := parallel(t)
	f.options.MaxAge = time.Second
	c, nextYear := f.pod("web"), time.Now().AddDate(1, 0, 0)
	c.Print(100)
	rotated := f.rotateByHand(c, "20200101-000000_000")
	line := nextYear.UTC().Format(time.RFC3339Nano) + " stdout F early\n"
	program.Must(t, os.WriteFile(c.Path, []byte(line), 0o640))
	program.Must(t, errors.Join(os.Chtimes(c.Path, nextYear, nextYear), os.Chtimes(rotated, nextYear, nextYear)))
	f.start()
	f.awaitEmpty(c)
	f.awaitShape(c, "L")
}

func TestASlowStatusDelaysNoOtherContainer(t *testing.T) {
	f := parallel(t)
	healthy, slow := f.pod("healthy"), f.pod("slow")
	timedOut := make(chan struct{})
	var once sync.Once
	f.runtime.OnStatus(func(ctx context.Context, id string) error {
		if id == slow.ID {
			<-ctx.Done()
			once.Do(func() { close(timedOut) })
		}
		return ctx.Err()
	})
	f.start()
	f.awaitState(healthy, "tracked", func(tracker.State) bool { return true })
	select {
	case <-timedOut:
		t.Error("the healthy container was found only after the slow call had timed out")
	default:
	}
	f.runtime.OnStatus(nil)
	f.fill(slow, 1)
}

func TestHealthCoversTheBudgetTheArchiveAndCompression(t *testing.T) {
	for name, test := range map[string]struct {
		queue, step string
		start       func(f *fixture, c *embedded.Container)
	}{
		"budget": {"budget", "remove", func(f *fixture, c *embedded.Container) {
			f.options.NodeMaxSize = 1
			f.rotateByHand(c, "20200101-000000_000")
			f.start()
		}},
		"compress": {"compress", "write", func(f *fixture, c *embedded.Container) {
			f.options.CompressionLevel = 2
			f.rotateByHand(c, "20200101-000000_000")
			f.start()
		}},
		"archive": {"compress", "write", func(f *fixture, c *embedded.Container) {
			f.withArchive(time.Hour)
			f.start()
			f.awaitLinked("web", c)
			f.runtime.DeletePod(c)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t)
			diskAnswers := make(chan struct{})
			defer close(diskAnswers)
			f.before = func(step string) error {
				if step == test.step {
					<-diskAnswers
				}
				return nil
			}
			c := f.pod("web")
			c.Print(1000)
			test.start(f, c)
			f.await(func() error {
				if err := f.rotator.stuck(20 * time.Millisecond); err == nil || !strings.Contains(err.Error(), "the "+test.queue+" queue") {
					return fmt.Errorf("the health check says: %w", err)
				}
				return nil
			})
		})
	}
}

func TestARunThatTheKubeletRotatedWhileNoAgentRanIsNotEnded(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	c := f.pod("web")
	c.Print(1000)
	f.start()
	f.awaitLinked("web", c)
	f.stop()

	var first int
	for _, stamp := range []string{"20200101-000000", "20200101-000010"} {
		first = c.Print(1000) + 1
		program.Must(t, os.Remove(f.rotateByHand(c, stamp))) // The kubelet has pruned it since.
	}
	c.Print(1000)
	f.rotateByHand(c, "20200101-000020")
	last := c.Print(1000)

	f.start()
	f.awaitShape(c, "L G")
	f.awaitLinked("web", c)
	f.awaitEnded("web", 0)
	f.runtime.DeletePod(c)
	dir := f.awaitEnded("web", 1)[0]
	f.awaitShapeOf(dir, "G G")
	if disk := f.readEnded(dir); disk.Fault != nil || disk.First != first || disk.Last != last {
		t.Errorf("the archive has lines %d to %d, want %d to %d with no gap: %v", disk.First, disk.Last, first, last, disk.Fault)
	}
}
