//go:build e2e

package resilience

import (
	"strings"
	"testing"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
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

// The kubelet's limit is 10Mi. TestAHundredKills has it higher than the agent's.
func TestAKubeletWithALowerLimitIsCountedAndNamedOnce(t *testing.T) {
	// At this rate either may be first, so the directory gets files of both.
	agent := cluster.StartAgent(t, cluster.KeepAll+"containerLogMaxSize: 20Mi\ncontainerLogCompressDelay: 1s")
	load := cluster.Load{Name: "lower", Args: []string{"-rate=4"}}
	cluster.StartLoads(t, load)
	agent.AwaitMetric(2, "sweepd_foreign_rotations_total")
	load.Finish(t)

	cluster.AwaitCompressed(t, load)
	byKubelet := 0
	for _, file := range cluster.WholeFiles(t, lines.ReadMixed, load) {
		if _, stamp, _ := strings.Cut(file.Path, "0.log."); !file.Live && !strings.Contains(stamp, "_") {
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
