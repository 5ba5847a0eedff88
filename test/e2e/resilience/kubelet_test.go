//go:build e2e

package resilience

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

func TestTwoMinutesBesideAnEagerKubeletAtTheSameLimit(t *testing.T) {
	t.Parallel() // With the tests that bring their own runtime.
	agent := cluster.StartAgent(t, cluster.KeepAll)
	loads := cluster.Loads("same", 2, "-rate=3", "-for=2m")
	cluster.StartLoads(t, loads...)
	cluster.Release(t, loads...)
	files := cluster.WholeFiles(t, lines.ReadMixed, loads...)
	t.Logf("%d files, of which the kubelet rotated %g", len(files), agent.Metric("sweepd_foreign_rotations_total"))
	cluster.AwaitCompressed(t, loads...)
}

// TestAHundredKills has the kubelet's limit higher than the agent's.
func TestAKubeletWithALowerLimitIsCountedAndNamedOnce(t *testing.T) {
	const kubeletLimit = 10 << 20
	// At this rate either may be first, so the directory gets files of both.
	agent := cluster.StartAgent(t, cluster.KeepAll+"containerLogMaxSize: 20Mi\ncontainerLogCompressDelay: 1s")
	load := cluster.Load{Name: "lower", Args: []string{"-rate=4"}}
	cluster.StartLoads(t, load)
	agent.AwaitMetric(2, "sweepd_foreign_rotations_total")
	load.Finish(t)
	// The counts can be compared only once the kubelet has nothing left to rotate.
	cluster.WholeFiles(t, lines.ReadMixed, load)
	program.Eventually(t, time.Minute, func() error {
		info, err := os.Stat(load.Live(t))
		if err == nil && info.Size() >= kubeletLimit {
			err = fmt.Errorf("the live file still has %d bytes", info.Size())
		}
		return err
	})

	cluster.AwaitCompressed(t, load)
	byKubelet := 0
	for _, file := range cluster.WholeFiles(t, lines.ReadMixed, load) {
		if matches, _ := filepath.Match("0.log"+lines.KubeletSuffix, filepath.Base(file.Path)); matches {
			byKubelet++
		}
	}
	if counted := agent.Metric("sweepd_foreign_rotations_total"); counted != float64(byKubelet) {
		t.Errorf("counted %g of the kubelet's %d rotations", counted, byKubelet)
	}
	if said := strings.Count(agent.Log.String(), "the kubelet rotated"); said != 1 {
		t.Errorf("said %d times what to change, want once", said)
	}
}
