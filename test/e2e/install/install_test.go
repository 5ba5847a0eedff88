//go:build e2e

// Package install tests the image, the chart and the plain manifests as an operator uses them.
package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

func TestMain(m *testing.M) {
	const kubelet = "containerLogMaxSize: 4Mi\ncontainerLogMaxFiles: 1000\ncontainerLogMonitorInterval: 3s"
	cluster.EnterWith(cluster.Options{Nodes: []cluster.NodeOptions{{KubeletConfig: kubelet}}, AdmissionConfig: limitedPriority})
	os.Exit(m.Run())
}

func limited(size string) string {
	return "agent: {settingsUpdate: live, config: {containerLogMaxSize: " + size +
		", containerLogMaxFiles: 1000, containerLogCompressDelay: 1s, gc: {interval: 2s}}}"
}

func awaitRotations(t *testing.T, agent chart.Pod, more float64) {
	t.Helper()
	agent.AwaitMetric(t, agent.Metric(t, "sweepd_rotations_total")+more, "sweepd_rotations_total")
}

func TestTheLifeOfARelease(t *testing.T) {
	chart.Install(t, limited("4Mi"))
	agent := chart.Pods(t, chart.Agent)[0]
	checkConfinement(t, agent)
	if version := chart.Kubectl(t, "exec", "daemonset/sweepd", "--", "sweepd", "version"); !strings.HasPrefix(version, "sweepd test ") {
		t.Errorf("the version is %q", version)
	}

	loud := cluster.Load{Name: "loud", Args: []string{"-rate=1"}}
	cluster.StartLoads(t, loud)
	readers.Start(t, readers.Promtail, loud.Live(t), readers.Options{Speed: 10}) // For the dashboard's panels on readers.
	t.Run("monitoring", func(t *testing.T) {
		prometheus := startPrometheus(t)
		awaitRotations(t, agent, 3)
		checkDashboard(t, prometheus)
	})

	chart.Install(t, limited("2Mi"))
	program.Eventually(t, 2*time.Minute, func() error {
		if limit := agent.Metric(t, "sweepd_container_log_limit_bytes", `pod="loud"`); limit != 2<<20 {
			return fmt.Errorf("the limit is %g", limit)
		}
		return nil
	})
	agent.AwaitMetric(t, 1, "sweepd_config_reloads_total", `result="applied"`)
	if reloads := agent.Metric(t, "sweepd_config_reloads_total", `result="applied"`); reloads != 1 {
		t.Errorf("the agent that was running applied %g edits", reloads)
	}
	awaitRotations(t, agent, 1)
	earlier, err := filepath.Glob(loud.Live(t) + ".*")
	program.Must(t, err)
	awaitRotations(t, agent, 2)

	chart.Kubectl(t, "rollout", "restart", "daemonset/sweepd")
	chart.AwaitRollout(t)
	chart.Kubectl(t, "wait", "--for=delete", "--timeout=2m", "pod/"+agent.Name)
	awaitRotations(t, chart.Pods(t, chart.Agent)[0], 2)

	files := lines.AwaitWhole(t, lines.Read, loud.Live(t), loud.Finish(t)).Files
	later := files[len(earlier):]
	largest, _ := lines.Ratios(4<<20, files)
	largestLater, _ := lines.Ratios(2<<20, later)
	t.Logf("%d files, the largest %.2f of 4Mi; %d after the upgrade, the largest %.2f of 2Mi", len(files), largest, len(later), largestLater)
	if largest > 1 || largestLater > 1 || len(later) < 3 {
		t.Errorf("the files are %+v", files)
	}

	if status := chart.Kubectl(t, "exec", "daemonset/sweepd", "--", "sweepd", "status"); !strings.Contains(status, "/2Mi") {
		t.Errorf("in the pod, sweepd status does not find the settings:\n%s", status)
	}

	chart.Uninstall(t)
	if left := cluster.Kubectl(t, "get", "clusterroles,clusterrolebindings,validatingadmissionpolicies", "--output=name"); strings.Contains(left, "sweepd") {
		t.Errorf("left behind:\n%s", left)
	}
	after := cluster.Load{Name: "after", Args: []string{"-rate=2"}}
	cluster.StartLoads(t, after)
	program.Eventually(t, time.Minute, func() error {
		if rotated, _ := filepath.Glob(after.Live(t) + lines.KubeletSuffix); len(rotated) == 0 {
			return errors.New("the kubelet has rotated nothing")
		}
		return nil
	})
}

// checkConfinement asks the kernel, not the manifest.
func checkConfinement(t *testing.T, agent chart.Pod) {
	const ptraceAndReadSearch = "0000000000080004"
	proc := fmt.Sprint("/proc/", agent.PID(t))
	for file, wants := range map[string][]string{
		"status":    {"Uid:\t0\t", "CapEff:\t" + ptraceAndReadSearch, "CapBnd:\t" + ptraceAndReadSearch, "NoNewPrivs:\t1", "Seccomp:\t2"},
		"mountinfo": {" / / ro,", " /run/containerd ro,", " /var/log rw,"},
		"environ":   {"GOMEMLIMIT="},
	} {
		text, err := os.ReadFile(filepath.Join(proc, file))
		program.Must(t, err)
		for _, want := range wants {
			if !strings.Contains(string(text), want) {
				t.Errorf("no %q in the agent's %s", want, file)
			}
		}
	}
	for namespace, shared := range map[string]bool{"/ns/net": false, "/ns/ipc": false, "/ns/pid": true} {
		agents, agentsErr := os.Readlink(proc + namespace)
		nodes, nodesErr := os.Readlink("/proc/self" + namespace)
		program.Must(t, errors.Join(agentsErr, nodesErr))
		if (agents == nodes) != shared {
			t.Errorf("the agent shares the node's %s: %t, want %t", namespace, !shared, shared)
		}
	}
}

func TestThePlainManifests(t *testing.T) {
	chart.LoadImage(t)
	cluster.Kubectl(t, "apply", "--kustomize", filepath.Join(program.Root(t), "deploy", "manifests"))
	chart.AwaitRollout(t)
	agent := chart.Pods(t, chart.Agent)[0]
	load := cluster.Load{Name: "plain", Args: []string{"-rate=1", "-for=5s"}, Annotations: map[string]string{"sweepd.io/log-max-size": "2Mi"}}
	cluster.StartLoads(t, load)
	agent.AwaitMetric(t, 2, "sweepd_rotations_total")
	lines.AwaitWhole(t, lines.Read, load.Live(t), load.Printed(t))
	agent.AwaitMetric(t, 1, "sweepd_agent_api_requests_total", `verb="watch"`, `code="200"`)
}
