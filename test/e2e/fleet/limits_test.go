//go:build e2e

package fleet

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

// awaitLimit waits until the node's agent has that value for a limit, from that source.
func awaitLimit(t *testing.T, node, setting string, want float64, source string) {
	t.Helper()
	program.Eventually(t, 2*time.Minute, func() error {
		page, err := program.Get(activeAgent(t, node).URL + "/metrics")
		series := fmt.Sprintf(`sweepd_effective_limit{setting=%q,source=%q} %g`+"\n", setting, source, want)
		if err == nil && !strings.Contains(page, series) {
			// A kubelet that has just restarted serves no logs yet.
			log, _ := program.Try("", "kubectl", "--namespace", chart.Namespace, "logs", activeAgent(t, node).Name)
			err = fmt.Errorf("%s has no %s%s", node, series, log)
		}
		return err
	})
}

// awaitReportedLimits waits until the node's report has limits and a condition that start with want.
func awaitReportedLimits(t *testing.T, node, want string) {
	t.Helper()
	const limits = "{.status.limits.maxSizeBytes} {.status.limits.maxSizeSource} {.status.limits.maxFiles} {.status.limits.maxFilesSource}"
	awaitReport(t, node, limits+", "+condition("LimitsKnown"), want)
}

func checkStatus(t *testing.T, node, want string) {
	t.Helper()
	if status := chart.Kubectl(t, "exec", activeAgent(t, node).Name, "--", "sweepd", "status"); !strings.Contains(status, want) {
		t.Errorf("sweepd status on %s lacks %q:\n%s", node, want, status)
	}
}

func replaceAgent(t *testing.T, node string) {
	t.Helper()
	chart.Kubectl(t, "delete", "pod", activeAgent(t, node).Name)
}

func rotatedFiles(t *testing.T, load cluster.Load) int {
	t.Helper()
	files, err := filepath.Glob(load.Live(t) + ".*")
	program.Must(t, err)
	return len(files)
}

// The steps share one release.
func TestEachNodeHasItsOwnLimits(t *testing.T) {
	chart.Install(t, "image: {repository: localhost/sweepd}")
	defer chart.Uninstall(t)
	loudA := cluster.Load{Name: "loud-a", Node: nodeA, Args: []string{"-rate=1.5"}}
	loudB := cluster.Load{Name: "loud-b", Node: nodeB, Args: []string{"-rate=0.7"}}
	cluster.StartLoads(t, loudA, loudB)

	runSteps(t, []step{
		{"they are the kubelets'", func(t *testing.T) { followsTheKubelets(t, loudA, loudB) }},
		{"the token for the kubelet is good for nothing else", leastPrivilege},
		{"nothing is dropped until they are known", func(t *testing.T) { keepsAllWhileUnknown(t, loudA) }},
		{"they follow a restart of the kubelet", followsARestart},
		{"a pool has its own", poolHasItsOwn},
		{"those that cannot be learnt stay unknown", staysUnknown},
		{"the agent's own token goes to no kubelet that signed its own certificate", withholdsItsToken},
		{"the kubelet's file gives them, and may lower them", func(t *testing.T) { readsTheFile(t, loudB) }},
	}...)
}

func followsTheKubelets(t *testing.T, loudA, loudB cluster.Load) {
	awaitLimit(t, nodeA, "containerLogMaxSize", 4<<20, "kubelet")
	awaitLimit(t, nodeB, "containerLogMaxSize", 2<<20, "kubelet")
	// These kubelets sign their own certificates, so one that keeps less than the defaults is followed only in size.
	checkStatus(t, nodeB, "containerLogMaxSize 2Mi (kubelet), containerLogMaxFiles 25 (raised)")
	// That is more files than the default keeps.
	activeAgent(t, nodeA).AwaitMetric(t, 6, "sweepd_rotations_total")
	activeAgent(t, nodeB).AwaitMetric(t, 4, "sweepd_rotations_total")
	checkWholeAndUnder(t, lines.Read, loudA, 4<<20)

	loudB.Finish(t)
	if foreign := activeAgent(t, nodeB).Metric(t, "sweepd_foreign_rotations_total"); foreign > 0 {
		t.Errorf("the kubelet of %s rotated %g files", nodeB, foreign)
	}
	awaitReportedLimits(t, nodeA, "4194304 kubelet 1000 kubelet, True")
	awaitReportedLimits(t, nodeB, "2097152 kubelet 25 raised, True Raised")
}

func leastPrivilege(t *testing.T) {
	for _, test := range []struct{ account, request, want string }{
		{"sweepd", "get nodes --subresource=proxy", "no"},
		{"sweepd", "create serviceaccounts/sweepd --subresource=token", "no"},
		{"sweepd-configz", "get nodes --subresource=configz", "yes"},
		{"sweepd-configz", "get nodes --subresource=proxy", "no"},
		{"sweepd-configz", "list pods", "no"},
		{"sweepd-configz", "create serviceaccounts/sweepd-configz --subresource=token", "no"},
	} {
		args := []string{"auth", "can-i", "--namespace=sweepd", "--as=system:serviceaccount:sweepd:" + test.account}
		if got, _ := program.Try("", "kubectl", append(args, strings.Fields(test.request)...)...); strings.TrimSpace(got) != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func keepsAllWhileUnknown(t *testing.T, quiet cluster.Load) {
	binding := chart.Kubectl(t, "get", "rolebinding", "sweepd-configz", "--output=yaml")
	chart.Kubectl(t, "delete", "rolebinding", "sweepd-configz")
	replaceAgent(t, nodeA)
	awaitLimit(t, nodeA, "containerLogMaxFiles", 0, "unknown")
	agent := activeAgent(t, nodeA)
	agent.AwaitMetric(t, 1, "sweepd_container_log_bytes", `pod="`+quiet.Name+`"`)
	agent.AwaitMetric(t, 4, "sweepd_agent_api_requests_total", `resource="serviceaccounts/token"`, `code="403"`)

	_, err := program.Try(binding, "kubectl", "create", "--filename=-")
	program.Must(t, err)
	awaitLimit(t, nodeA, "containerLogMaxFiles", 1000, "kubelet")
	lines.AwaitWhole(t, lines.Read, quiet.Live(t), quiet.Printed(t))
}

func followsARestart(t *testing.T) {
	agent := activeAgent(t, nodeB)
	cluster.ConfigureKubeletOn(t, nodeB, "containerLogMaxSize: 50M\ncontainerLogMaxFiles: 8")
	restarted := time.Now()
	awaitLimit(t, nodeB, "containerLogMaxSize", 50e6, "kubelet")
	awaitLimit(t, nodeB, "containerLogMaxFiles", 8, "kubelet")
	t.Logf("the agent followed after %s", time.Since(restarted))
	agent.AwaitMetric(t, 50e6, "sweepd_container_log_limit_bytes", `pod="loud-b"`)
}

func poolHasItsOwn(t *testing.T) {
	cluster.Kubectl(t, "label", "node", nodeB, "pool=ci")
	defer cluster.Kubectl(t, "label", "node", nodeB, "pool-")
	chart.Install(t, "agent: {config: {report: {interval: 1s}, nodeOverrides: [{nodeSelector: {pool: ci}, config: {containerLogMaxFiles: 6}}]}}")
	awaitReportedLimits(t, nodeB, "50000000 kubelet 6 setting, True")
	awaitLimit(t, nodeA, "containerLogMaxFiles", 1000, "kubelet")
	checkStatus(t, nodeB, "containerLogMaxSize 50M (kubelet), containerLogMaxFiles 6 (setting)")
}

func staysUnknown(t *testing.T) {
	cluster.ConfigureKubeletOn(t, nodeB, kubeletB+"\nenableDebuggingHandlers: false")
	defer cluster.ConfigureKubeletOn(t, nodeB, kubeletB)
	replaceAgent(t, nodeB)
	awaitLimit(t, nodeB, "containerLogMaxSize", 0, "unknown")
	awaitReportedLimits(t, nodeB, "0 unknown 0 unknown, False Unknown: the kubelet answers /configz with 404")
}

func withholdsItsToken(t *testing.T) {
	chart.Install(t, "agent: {kubeletAccess: verified, config: {report: {interval: 1s}}}")
	awaitReportedLimits(t, nodeA, "0 unknown 0 unknown, False Unknown: the cluster's CA does not vouch for the kubelet")
}

func readsTheFile(t *testing.T, finished cluster.Load) {
	const file = "/var/log/kubelet.yaml"
	for node, settings := range map[string]string{nodeA: kubeletA, nodeB: kubeletB} {
		_, err := program.Try("kind: KubeletConfiguration\n"+settings, "on-node", node, "tee", file)
		program.Must(t, err)
	}
	chart.Install(t, "agent: {kubeletConfigFile: "+file+", config: {report: {interval: 1s}}}")
	awaitReportedLimits(t, nodeB, "2097152 kubelet 3 kubelet, True Known")
	program.Eventually(t, time.Minute, func() error {
		if rotated := rotatedFiles(t, finished); rotated != 2 {
			return fmt.Errorf("%s has %d rotated files", finished.Name, rotated)
		}
		return nil
	})
}
