package rotator

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

// It counts the whole process's resources, so it runs alone.
func TestAThousandShortLivedContainersLeaveNothing(t *testing.T) {
	f := newFixture(t, embedded.Containerd)
	f.options.MaxSize, f.options.CompressionLevel, f.options.CompressDelay, f.options.MaxAge = 4<<10, 2, time.Hour, time.Hour
	f.options.MonitorInterval, f.options.NodeMaxSize = 200*time.Millisecond, 1<<30
	f.options.ReaderWait = time.Minute
	f.start()
	// The first container brings the inotify instances for readers.
	first := f.pod("first")
	f.fill(first, 1)
	spent := f.rotator.node.Index.Get(first.ID)
	f.runtime.DeletePod(first)
	f.await(func() error {
		if spent.State().Phase != tracker.Gone || f.rotator.monitor.Polled() > 0 {
			return errors.New("the first container is still tracked")
		}
		if watches := program.UsageOf(t, os.Getpid()).Watches; watches > 1 {
			return fmt.Errorf("%d watches are set, and only podLogsDir is left", watches)
		}
		return nil
	})
	before, goroutines := program.UsageOf(t, os.Getpid()), runtime.NumGoroutine()

	var tracked []weak.Pointer[tracker.Container]
	for batch := range 20 {
		var containers []*embedded.Container
		for i := range 50 {
			containers = append(containers, f.pod(fmt.Sprintf("brief-%d-%d", batch, i)))
			containers[i].Print(4 << 10)
		}
		for i, c := range containers {
			f.awaitEmpty(c)
			tracked = append(tracked, weak.Make(f.rotator.node.Index.Get(c.ID)))
			c.Print(i % 2 * 4 << 10) // Half of them go in mid-rotation.
			f.runtime.DeletePod(c)
		}
	}

	fillers := 0
	f.await(func() error {
		// client-go's heap of timers leaves spent ones in its unused slots, until others take those.
		const delay = 300 * time.Millisecond
		fillers += 500
		for range fillers {
			f.rotator.reopener.AddAfter(&tracker.Container{}, delay)
			f.rotator.pruner.Quick.AddAfter(tracker.Target{Run: &tracker.Container{}}, delay)
			f.rotator.pruner.Slow.AddAfter(tracker.Target{Run: &tracker.Container{}}, delay)
		}
		time.Sleep(2 * delay)
		runtime.GC()
		held := 0
		for _, c := range tracked {
			if c.Value() != nil {
				held++
			}
		}
		switch after := program.UsageOf(t, os.Getpid()); {
		case held > 0:
			return fmt.Errorf("a timer, queue or map still holds %d containers", held)
		case after.Watches != before.Watches || after.Descriptors > before.Descriptors:
			return fmt.Errorf("watches went from %d to %d, and descriptors from %d to %d", before.Watches, after.Watches, before.Descriptors, after.Descriptors)
		case runtime.NumGoroutine() > goroutines:
			return fmt.Errorf("goroutines went from %d to %d", goroutines, runtime.NumGoroutine())
		case strings.Contains(f.page(), "brief"):
			return fmt.Errorf("series remain:\n%s", f.page())
		}
		return nil
	})
}
