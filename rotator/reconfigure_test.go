package rotator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/test/program"
)

func TestNewSettingsApplyWhileARotationIsUnderWay(t *testing.T) {
	f := parallel(t)
	slow, c := f.pod("slow"), f.pod("web")
	answer := make(chan struct{})
	f.runtime.OnReopen(func(_ context.Context, id string, reopen func() error) error {
		if id == slow.ID {
			<-answer
		}
		return reopen()
	})
	f.start()
	slow.Print(testLimit)
	f.awaitShape(slow, f.midRotation())
	c.Print(testLimit / 2)

	f.options.MaxSize, f.options.Workers = testLimit/2, 8
	f.withArchive(time.Hour)
	f.reconfigure()
	f.awaitShape(c, "L G")
	f.awaitLinked("web", c)
	close(answer)
	f.awaitShape(slow, "L G")
	f.whole(slow)
}

func TestNothingIsDroppedForLimitsThatAreNotKnown(t *testing.T) {
	f := parallel(t)
	f.options.MaxFiles, f.options.LimitsUnknown = 2, true
	c := f.pod("web")
	f.start()
	f.fill(c, 4)
	f.awaitState(c, "pruned", func(state tracker.State) bool { return state.History.Bytes >= 4*testLimit })
	f.whole(c)

	f.options.LimitsUnknown = false
	f.reconfigure()
	f.awaitShape(c, "L P")
}

func TestObserveOnlyReportsAndChangesNothing(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	f.options.ObserveOnly, f.options.CompressionLevel, f.options.MaxFiles, f.options.NodeMaxSize = true, 0, 2, testLimit
	f.before = func(step string) error {
		t.Errorf("it tried to %s", step)
		return fs.ErrPermission
	}
	c := f.pod("web")
	for i := range 3 {
		c.Print(1000)
		f.rotateByHand(c, fmt.Sprint("20200101-00000", i))
	}
	f.start()
	c.Print(3 * testLimit / 2)

	f.awaitMetric(1.5, "sweepd_largest_file_ratio")
	f.awaitMetric(3000, "sweepd_would_drop_bytes")
	if own := f.rotator.Status().Containers[0].WouldDropBytes; own < 2000 {
		t.Errorf("the container's own limits would drop %d bytes", own)
	}
	f.stop()
	if _, err := os.Stat(f.options.ArchiveDir); !errors.Is(err, fs.ErrNotExist) || shapeOf(filepath.Dir(c.Path)) != "L P P P" {
		t.Errorf("the directory holds %q, and the archive gives %v", shapeOf(filepath.Dir(c.Path)), err)
	}

	f.before = nil
	f.start()
	f.options.ObserveOnly = false
	f.reconfigure()
	f.awaitEmpty(c)
	program.Must(t, f.rotator.Healthy())
}
