package node

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/program"
)

// meterWith has 1,000 bytes of logs, in a file that is also linked into the archive.
func meterWith(t *testing.T, storage func(context.Context) (cri.Storage, error)) *DiskMeter {
	top := t.TempDir()
	live, linked := filepath.Join(top, "pods/a_web_1/app/0.log"), filepath.Join(top, "archive/v1/a_web_1/app/0/0.log")
	program.Must(t, os.MkdirAll(filepath.Dir(live), 0o700))
	program.Must(t, os.MkdirAll(filepath.Dir(linked), 0o700))
	program.Must(t, os.WriteFile(live, make([]byte, 1000), 0o600))
	program.Must(t, os.Link(live, linked))
	return NewDiskMeter(Inventory{Logs: logdir.Root{Path: top + "/pods"}, Archive: archive.At(top + "/archive"), Storage: storage})
}

func TestOnlyWhatIsOnTheLogsFilesystemCountsTowardIt(t *testing.T) {
	here := t.TempDir()
	for _, test := range []struct {
		imageDir string
		want     string
		counted  int64
	}{
		{here, "200B", 1230},
		{"/proc", "200B(other-disk)", 1030},
		{here + "/not-mounted", "200B(unknown-disk)", 1030},
	} {
		disk, err := meterWith(t, func(context.Context) (cri.Storage, error) {
			return cri.Storage{ImageBytes: 200, ImageDir: test.imageDir, WritableBytes: 30, WritableDir: here}, nil
		}).Measure(t.Context())
		program.Must(t, err)
		if disk.Images.String() != test.want || disk.LogBytes != 1000 || disk.UsedBytes-disk.OtherBytes != test.counted {
			t.Errorf("with images in %s, got %+v", test.imageDir, disk)
		}
	}
}

func TestOtherIsNeverNegative(t *testing.T) {
	here := t.TempDir()
	disk, err := meterWith(t, func(context.Context) (cri.Storage, error) {
		return cri.Storage{ImageBytes: 1 << 60, ImageDir: here, WritableDir: here}, nil
	}).Measure(t.Context())
	if err != nil || disk.Images.Filesystem != logapi.SameFilesystem || disk.OtherBytes != 0 {
		t.Errorf("got %+v, %v", disk, err)
	}
}

func TestAHangingRuntimeIsDoneWithoutAndNotAskedAgainAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		meter := meterWith(t, func(ctx context.Context) (cri.Storage, error) {
			calls++
			<-ctx.Done()
			return cri.Storage{}, ctx.Err()
		})
		for _, step := range []struct {
			wait      time.Duration
			wantCalls int
		}{{time.Hour, 1}, {diskMaxAge - time.Second, 1}, {time.Second, 2}} {
			time.Sleep(step.wait)
			disk, err := meter.Measure(t.Context())
			program.Must(t, err)
			if disk.Images != nil || !strings.Contains(disk.Problem, "deadline exceeded") || disk.UsedBytes-disk.OtherBytes != 1000 {
				t.Errorf("got %+v", disk)
			}
			if calls != step.wantCalls {
				t.Errorf("after %s more, the runtime was asked %d times, want %d", step.wait, calls, step.wantCalls)
			}
		}
	})
}
