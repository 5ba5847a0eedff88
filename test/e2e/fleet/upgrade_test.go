//go:build e2e

package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

// limit is the lower of the two kubelets' sizes.
const limit = 2 << 20

func helm(args ...string) error {
	_, err := program.Try("", "helm", append(args, "--namespace", chart.Namespace)...)
	return err
}

// upgrade does as the manual says.
func upgrade(t *testing.T, values string, flags ...string) error {
	t.Helper()
	return helm(append([]string{"upgrade", chart.Release, chart.Dir(t), "--reset-then-reuse-values", "--set", values}, flags...)...)
}

// metricOf is 0 for a pod that does not answer, as at its start and its end.
func metricOf(pod chart.Pod, metric string, labels ...string) float64 {
	page, _ := program.Get(pod.URL + "/metrics")
	return program.Sum(page, metric, labels...)
}

// checkOneAgentANode fails if one agent works between two moments at which another of its node does.
func checkOneAgentANode(t *testing.T, pods []chart.Pod) {
	t.Helper()
	works := func(pod chart.Pod) bool { return metricOf(pod, "sweepd_agent_active") == 1 }
	for i, a := range pods {
		for _, b := range pods[:i] {
			if a.Node == b.Node && works(a) && works(b) && works(a) {
				t.Fatalf("%s and %s both work on %s", a.Name, b.Name, a.Node)
			}
		}
	}
}

// awaitVersion watches the rollout to its end, and returns the agents, which have each rotated a file since.
func awaitVersion(t *testing.T, version string) (agents []chart.Pod) {
	t.Helper()
	isOther := func(pod chart.Pod) bool { return metricOf(pod, "sweepd_build_info", `version="`+version+`"`) != 1 }
	isDone := func() error {
		pods := chart.Pods(t, chart.Agent)
		checkOneAgentANode(t, pods)
		if len(pods) != len(nodes) || slices.ContainsFunc(pods, isOther) {
			return fmt.Errorf("the agents are %v", pods)
		}
		return nil
	}
	program.Eventually(t, 3*time.Minute, isDone)
	// A rollout that keeps the version may only just have begun.
	chart.AwaitRollout(t)
	program.Eventually(t, time.Minute, isDone)
	for _, node := range nodes {
		agents = append(agents, activeAgent(t, node))
	}
	awaitRotations(t, 1, agents...)
	return agents
}

// awaitFirstNewPod waits until a pod that is none of the old agents has text in its description or its log.
func awaitFirstNewPod(t *testing.T, old []chart.Pod, text string) {
	t.Helper()
	program.Eventually(t, 2*time.Minute, func() error {
		seen := ""
		for _, name := range strings.Fields(chart.Kubectl(t, "get", "pods", "--output=jsonpath={.items[*].metadata.name}")) {
			if !slices.ContainsFunc(old, func(agent chart.Pod) bool { return agent.Name == name }) {
				description, _ := program.Try("", "kubectl", "--namespace", chart.Namespace, "describe", "pod", name)
				log, _ := program.Try("", "kubectl", "--namespace", chart.Namespace, "logs", name)
				seen += description + log
			}
		}
		if !strings.Contains(seen, text) {
			return errors.New("no " + text + " in:\n" + seen)
		}
		return nil
	})
}

// checkStopped checks that the upgrade has reached one node, and that the old agents work on and pass their probes.
func checkStopped(t *testing.T, old []chart.Pod) {
	t.Helper()
	awaitRotations(t, 1, old...)
	for _, agent := range old {
		_, err := program.Get(agent.URL + "/readyz")
		program.Must(t, err)
		chart.Kubectl(t, "exec", agent.Name, "--", "sweepd", "status")
	}
	program.Eventually(t, time.Minute, func() error {
		ready := strings.Fields(chart.Kubectl(t, "get", "pods",
			"--output=jsonpath={.items[*].status.containerStatuses[0].ready}"))
		if slices.Sort(ready); !slices.Equal(ready, []string{"false", "true", "true"}) {
			return errors.New(chart.Kubectl(t, "get", "pods", "--output=wide"))
		}
		return nil
	})
}

func loudPods() (loads []cluster.Load) {
	for _, node := range nodes {
		loads = append(loads, cluster.Load{Name: "loud-" + node, Node: node, Args: []string{"-rate=0.45"}})
	}
	return loads
}

// checkNamesInOrder checks what the kubelet relies on when it prunes: that the names sort as the lines do.
func checkNamesInOrder(t *testing.T) {
	for _, load := range loudPods() {
		program.Eventually(t, time.Minute, func() error {
			disk, err := lines.Read(load.Live(t))
			return errors.Join(err, disk.Fault)
		})
	}
}

// underLoad runs the steps with a loud pod on each node, and checks that no file passed the limit and no line was lost.
func underLoad(t *testing.T, read reader, steps ...step) {
	loads := loudPods()
	cluster.StartLoads(t, loads...)
	if runSteps(t, steps...) {
		for _, load := range loads {
			checkWholeAndUnder(t, read, load, limit)
		}
	}
}

// failsForAMissingDirectory upgrades to a runtime that the nodes have no trace of.
func failsForAMissingDirectory(t *testing.T, old []chart.Pod, values string) {
	for _, node := range nodes {
		program.Must(t, os.RemoveAll(cluster.Path(node, "/run/crio")))
	}
	program.Must(t, upgrade(t, values))
	chart.Refresh(t)
	awaitFirstNewPod(t, old, "hostPath type check failed")
	checkStopped(t, old)
}

func TestTheUpgradeFromTheLastReleaseAndTheRollback(t *testing.T) {
	source, found := program.ReleasedSource(t)
	if !found {
		t.Skip("git's history lacks the last release: run `git fetch --unshallow`")
	}
	chart.LoadImage(t)
	chart.LoadReleasedImage(t, source)
	cluster.Kubectl(t, "delete", "crd", "nodereports.sweepd.io", "--ignore-not-found")
	chart.InstallReleased(t, source, "agent: {config: {containerLogMaxSize: 2Mi, containerLogMaxFiles: 1000}}")
	defer chart.Uninstall(t)
	// After the rollback, the last release does not know the newer names, and makes some that sort before them.
	underLoad(t, lines.ReadMixed,
		step{"a wrong runtime stops it", func(t *testing.T) {
			old := awaitVersion(t, "last")
			cluster.Kubectl(t, "apply", "--server-side", "--force-conflicts", "--filename", filepath.Join(chart.Dir(t), "crds"))
			failsForAMissingDirectory(t, old, "image.tag=0.1.0,agent.runtime=crio")
		}},
		step{"the upgrade", func(t *testing.T) {
			program.Must(t, upgrade(t, "agent.runtime=auto"))
			awaitVersion(t, "test")
			checkNamesInOrder(t)
		}},
		step{"the rollback", func(t *testing.T) {
			program.Must(t, helm("rollback", chart.Release, "1"))
			awaitVersion(t, "last")
		}},
	)
}

func TestBadUpgradesStopAtTheFirstNode(t *testing.T) {
	chart.Install(t, "agent: {config: {containerLogMaxSize: 2Mi, containerLogMaxFiles: 1000, report: {interval: 1s}}}")
	defer chart.Uninstall(t)
	var agents []chart.Pod
	underLoad(t, lines.Read,
		step{"a runtime whose directory is empty, and a new port", func(t *testing.T) {
			agents = awaitVersion(t, "test")
			if upgrade(t, "agent.runtime=crio,agent.config.metricsBindAddress=:9800", "--wait", "--timeout=10s") == nil {
				t.Error("Helm reports success")
			}
			chart.Refresh(t)
			awaitFirstNewPod(t, agents, "no socket at /run/crio/crio.sock")
			checkStopped(t, agents)
		}},
		step{"values that the agent would refuse", func(t *testing.T) {
			for _, setting := range []string{"containerLogMaxFiles=1", "nodeLogMinFree=150%"} {
				name, _, _ := strings.Cut(setting, "=")
				if err := upgrade(t, "agent.config."+setting); err == nil || !strings.Contains(err.Error(), "agent.config."+name+": ") {
					t.Errorf("%s: %v", setting, err)
				}
			}
		}},
		step{"a runtime whose directory is missing", func(t *testing.T) {
			failsForAMissingDirectory(t, agents, "agent.runtime=crio,agent.config.metricsBindAddress=:9801")
		}},
		step{"a corrected upgrade, to a new port and live reloads", func(t *testing.T) {
			program.Must(t, upgrade(t, "agent.runtime=auto,agent.settingsUpdate=live"))
			if agents = awaitVersion(t, "test"); !strings.HasSuffix(agents[0].URL, ":9801") {
				t.Errorf("the agents are %v", agents)
			}
		}},
		step{"live, with a wrong runtime", func(t *testing.T) {
			liveEditIsRejected(t, agents, "agent.runtime=crio", "containerRuntimeEndpoint")
		}},
		step{"live, with a new port that awaits its turn", func(t *testing.T) {
			const stalled = "image.tag=absent,image.pullPolicy=Never"
			liveEditIsRejected(t, agents, "agent.runtime=auto,agent.config.metricsBindAddress=:9802,"+stalled, "metricsBindAddress")
		}},
	)
}

func liveEditIsRejected(t *testing.T, agents []chart.Pod, values, setting string) {
	program.Must(t, upgrade(t, values))
	chart.Refresh(t)
	rejection := regexp.MustCompile("rejected the new configuration.*" + setting)
	for _, agent := range agents {
		program.Eventually(t, 2*time.Minute, func() error {
			if log := chart.Kubectl(t, "logs", agent.Name); !rejection.MatchString(log) {
				return fmt.Errorf("%s has not rejected %s:\n%s", agent.Name, setting, log)
			}
			return nil
		})
		awaitReport(t, agent.Node, condition("SettingsAccepted"), "False Rejected")
	}
	checkStopped(t, agents)
}
