//go:build e2e

// Package fleet installs and upgrades the chart on two nodes that differ.
package fleet

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

const (
	nodeA, nodeB = cluster.Node, cluster.SecondNode
	k3sSocket    = "/run/k3s/containerd/containerd.sock"

	kubeletA = "containerLogMaxSize: 4Mi\ncontainerLogMaxFiles: 1000"
	kubeletB = "containerLogMaxSize: 2Mi\ncontainerLogMaxFiles: 3"
)

var nodes = []string{nodeA, nodeB}

func TestMain(m *testing.M) {
	cluster.EnterWith(cluster.Options{
		Nodes:          []cluster.NodeOptions{{KubeletConfig: kubeletA}, {KubeletConfig: kubeletB, Socket: k3sSocket}},
		KubeletWebhook: true,
	})
	os.Exit(m.Run())
}

type step struct {
	name string
	run  func(*testing.T)
}

// runSteps stops at the first that fails, since each builds on the last.
func runSteps(t *testing.T, steps ...step) (passed bool) {
	for _, step := range steps {
		if !t.Run(step.name, step.run) {
			return false
		}
	}
	return true
}

// condition is the JSONPath of a NodeReport's condition.
func condition(kind string) string {
	return `{range .status.conditions[?(@.type=="` + kind + `")]}{.status} {.reason}: {.message}{end}`
}

// awaitReport waits until the fields of the node's report start with want.
func awaitReport(t *testing.T, node, fields, want string) {
	t.Helper()
	program.Eventually(t, 2*time.Minute, func() error {
		got, err := program.Try("", "kubectl", "get", "nodereport", node, "--output=jsonpath="+fields)
		if err == nil && !strings.HasPrefix(got, want) {
			err = fmt.Errorf("the report of %s has %q, want %q", node, got, want)
		}
		return err
	})
}

// activeAgent waits for the agent that works on the node.
func activeAgent(t *testing.T, node string) (agent chart.Pod) {
	t.Helper()
	program.Eventually(t, 2*time.Minute, func() error {
		for _, pod := range chart.Pods(t, chart.Agent) {
			if page, _ := program.Get(pod.URL + "/metrics"); pod.Node == node && program.Sum(page, "sweepd_agent_active") == 1 {
				agent = pod
				return nil
			}
		}
		return fmt.Errorf("no agent works on %s", node)
	})
	return agent
}

// awaitRotations waits until each of the agents has rotated that many more files.
func awaitRotations(t *testing.T, more float64, agents ...chart.Pod) {
	t.Helper()
	before := make([]float64, len(agents))
	for i, agent := range agents {
		before[i] = agent.Metric(t, "sweepd_rotations_total")
	}
	for i, agent := range agents {
		agent.AwaitMetric(t, before[i]+more, "sweepd_rotations_total")
	}
}

// reader is lines.Read or lines.ReadMixed.
type reader = func(live string) (lines.Disk, error)

// checkWholeAndUnder ends the pod's output, and checks that it is all there, in files of at most limit bytes.
// The kubelet rotates only a file that is over its limit, so this also shows that an agent worked throughout.
func checkWholeAndUnder(t *testing.T, read reader, load cluster.Load, limit int64) {
	t.Helper()
	files := lines.AwaitWhole(t, read, load.Live(t), load.Finish(t)).Files
	largest, median := lines.Ratios(limit, files)
	t.Logf("%s: %d files; the largest is %.2f of the limit, and the median %.2f", load.Name, len(files), largest, median)
	if largest > 1 || median < 0.6 {
		t.Errorf("%s has the files %+v", load.Name, files)
	}
}
