//go:build e2e

package rotation

import (
	"errors"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

func TestRotationNeedsNoKubeletAndOutlastsContainerd(t *testing.T) {
	agent := cluster.StartAgent(t, cluster.KeepAll)
	loads := cluster.Loads("outage", 2, "-rate=6")
	before, after := loads[0], loads[1]
	cluster.StartLoads(t, loads...)
	// A log file is there before its container starts, and killing the kubelet would cancel that start.
	cluster.Kubectl(t, "wait", "--for=condition=Ready", "--timeout=2m", "pod/"+before.Name, "pod/"+after.Name)
	cluster.Stop(t, "kubelet")

	cluster.Release(t, before)
	agent.AwaitMetric(3, "sweepd_rotations_total")
	before.Finish(t)
	wantLargest(t, cluster.WholeFiles(t, lines.Read, before), limit, 1)

	cluster.Stop(t, "containerd")
	program.Eventually(t, time.Minute, func() error {
		if _, err := program.Get(agent.URL() + "/readyz"); err == nil {
			return errors.New("the agent is ready without a runtime")
		}
		return nil
	})
	_, err := program.Get(agent.URL() + "/healthz")
	program.Must(t, err)

	cluster.Start(t, "containerd")
	agent.AwaitReady()
	rotations := agent.Metric("sweepd_rotations_total")
	cluster.Release(t, after)
	agent.AwaitMetric(rotations+3, "sweepd_rotations_total")
	after.Finish(t)
	wantLargest(t, cluster.WholeFiles(t, lines.Read, after), limit, 1)
}
