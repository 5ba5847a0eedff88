//go:build e2e

// Package rotation puts the agent under load beside a real kubelet and containerd.
package rotation

import (
	"os"
	"testing"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
)

const limit = 10 << 20

func TestMain(m *testing.M) {
	cluster.Enter(cluster.KeepAll)
	os.Exit(m.Run())
}

func wantLargest(t *testing.T, files []lines.File, limit int64, most float64) (median float64) {
	t.Helper()
	largest, median := lines.Ratios(limit, files)
	t.Logf("%d files: the largest is %.2f times the limit, and the median %.2f", len(files), largest, median)
	if largest > most {
		t.Errorf("the largest file is %.3f times the limit, want at most %.2f", largest, most)
	}
	return median
}
