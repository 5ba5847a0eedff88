//go:build e2e

// Package resilience kills the agent, sets the kubelet against it, and takes the disk and inotify from it.
package resilience

import (
	"os"
	"testing"

	"github.com/sweepd/sweepd/test/cluster"
)

// eagerKubelet is as eager as the kubelet's rotator can be made.
const eagerKubelet = cluster.KeepAll + "containerLogMaxWorkers: 10\ncontainerLogMonitorInterval: 3s\n"

func TestMain(m *testing.M) {
	cluster.Enter(eagerKubelet)
	os.Exit(m.Run())
}
