//go:build e2e

package rotation

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
)

func bytesBelow(root string) (total int64) {
	// A file that is renamed during the walk must count once.
	sizes := map[uint64]int64{}
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				sizes[info.Sys().(*syscall.Stat_t).Ino] = info.Size()
			}
		}
		return nil
	})
	for _, size := range sizes {
		total += size
	}
	return total
}

func TestAFloodStaysInTheNodesBudgetAndCostsAQuietPodNothing(t *testing.T) {
	const budget = 100 << 20
	agent := cluster.StartAgent(t, cluster.KeepAll+"nodeLogMaxSize: 100Mi")
	quiet := cluster.Load{Name: "quiet", Args: []string{"-rate=1", "-lines=8000"}, Annotations: map[string]string{"sweepd.io/log-max-size": "256Ki"}}
	flood := cluster.Load{Name: "flood", Held: true}
	cluster.StartLoads(t, quiet, flood)
	files := len(cluster.WholeFiles(t, lines.Read, quiet))

	cluster.Release(t, flood)
	var most int64
	for deadline := time.Now().Add(2 * time.Minute); agent.Metric("sweepd_dropped_bytes_total", `reason="node_max_size"`) < 3*budget; {
		if time.Now().After(deadline) {
			t.Fatal("too little was dropped for the budget")
		}
		for range 20 {
			most = max(most, bytesBelow(cluster.PodLogs))
			time.Sleep(10 * time.Millisecond)
		}
	}
	flood.Finish(t)
	t.Logf("the logs reached %.2f times the budget", float64(most)/budget)
	if most > budget*12/10 {
		t.Errorf("the logs reached %d bytes, want at most 1.2 times %d", most, budget)
	}
	if kept := len(cluster.WholeFiles(t, lines.Read, quiet)); kept < files || files < 5 {
		t.Errorf("the quiet pod has %d of its %d files, want all of five or more", kept, files)
	}
}

func TestPodsRotateAtTheirOwnSizesUpToTheCeiling(t *testing.T) {
	agent := cluster.StartAgent(t, cluster.KeepAll+"containerLogMaxSize: 4Mi\ncontainerLogMaxSizeCeiling: 8Mi")
	var loads []cluster.Load
	for _, size := range []int{2, 6, 100} {
		loads = append(loads, cluster.Load{
			Name: fmt.Sprint("asks-", size), Args: []string{"-rate=3", "-for=6s"}, Held: true,
			Annotations: map[string]string{"sweepd.io/log-max-size": fmt.Sprint(size, "Mi")},
		})
	}
	cluster.StartLoads(t, loads...)
	cluster.Release(t, loads...)
	cluster.WholeFiles(t, lines.Read, loads...)
	for i, limit := range []int64{2 << 20, 6 << 20, 8 << 20} {
		if median := wantLargest(t, cluster.WholeFiles(t, lines.Read, loads[i]), limit, 1); median < 0.7 {
			t.Errorf("%s rotates at %.2f times its limit", loads[i].Name, median)
		}
	}
	agent.Log.Await(t, "default/asks-100")
}
