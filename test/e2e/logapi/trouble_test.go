//go:build e2e

package logapi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	nodeagent "github.com/sweepd/sweepd/agent"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// firstAgent returns the agent of the first node.
func firstAgent(t *testing.T) chart.Pod {
	t.Helper()
	for _, pod := range chart.Pods(t, chart.Agent) {
		if pod.Node == cluster.Node {
			return pod
		}
	}
	t.Fatalf("%s has no agent", cluster.Node)
	return chart.Pod{}
}

func testStreamLimit(t *testing.T) {
	const ofOneUser = 9
	u := newTenant(t, "greedy")
	u.startSecret("vault")
	var followers []*program.Process
	var outputs []*program.Buffer
	for range ofOneUser {
		follower, out := u.start("logs vault -f")
		followers, outputs = append(followers, follower), append(outputs, out)
	}
	for _, out := range outputs {
		awaitText(t, out, secret)
	}
	const refusal = "on node node-a: the node serves at most 12 containers' logs at once, and at most 9 to one user"
	u.fails(1, refusal, "logs vault")
	user{T: t, namespace: "bank"}.grant("greedy", "--clusterrole=view", "--serviceaccount=default:greedy")
	u.fails(1, refusal, "logs vault -n bank")
	user{T: t}.prints(secret+"\n", "logs vault -n bank")

	// The agent lets go of the files when the readers go.
	descriptors := fmt.Sprintf("/proc/%d/fd/*", firstAgent(t).PID(t))
	countOpen := func() (count int) {
		links, _ := filepath.Glob(descriptors)
		for _, link := range links {
			if target, _ := os.Readlink(link); strings.Contains(target, "greedy_vault") && strings.HasSuffix(target, "0.log") {
				count++
			}
		}
		return count
	}
	before := countOpen()
	for _, follower := range followers {
		follower.Stop(syscall.SIGKILL)
	}
	program.Eventually(t, patience, func() error {
		if now := countOpen(); now > before-ofOneUser {
			return fmt.Errorf("the log is open %d times, and was %d times", now, before)
		}
		return nil
	})
	u.prints(secret+"\n", "logs vault")
}

func testInterruptedExecs(t *testing.T) {
	agent := firstAgent(t)
	pid := agent.PID(t)
	logs := []string{"exec", "--namespace", chart.Namespace, agent.Name, "--", "sweepd", "logs", "bank/vault"}
	for range 30 {
		command, out := exec.Command("kubectl", append(logs, "-f")...), new(program.Buffer)
		command.Stdout = out
		client := program.StartCommand(t, command)
		awaitText(t, out, secret)
		client.Stop(syscall.SIGKILL)
	}
	program.Eventually(t, patience, func() error {
		left := 0
		processes, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range processes {
			if args, _ := os.ReadFile(path); strings.HasPrefix(string(args), "sweepd\x00logs\x00") {
				left++
			}
		}
		if left > nodeagent.ReadSlots {
			return fmt.Errorf("%d readers are left in the agent's pod", left)
		}
		return nil
	})
	if got := cluster.Kubectl(t, logs...); got != secret+"\n" || agent.PID(t) != pid {
		t.Errorf("afterwards, got %q, and the agent's process went from %d to %d", got, pid, agent.PID(t))
	}
}

func testNodeTrouble(t *testing.T) {
	u := newTenant(t, "patient")
	u.startPod("name: a, labels: {app: web}", cluster.Node, "i=0; while :; do echo $$((i += 1)); sleep 0.1; done")
	u.startPod("name: b, labels: {app: web}", cluster.SecondNode, "echo healthy; sleep 1000")
	u.await("healthy", "logs b")
	follower, followed := u.start("logs -l app=web -f -o raw -e healthy --node-timeout=5s")
	awaitText(t, followed, "1\n2\n")

	wantRest := func(line, printed, cause string) {
		t.Helper()
		program.Eventually(t, patience, func() error {
			r := u.try(line + " --node-timeout=2s")
			if r.status != 1 || !strings.Contains(r.stdout, printed) || !strings.Contains(r.stderr, "node node-a: "+cause) {
				return fmt.Errorf("%s: %+v", line, r)
			}
			return nil
		})
	}
	agent := firstAgent(t).PID(t)
	program.Must(t, syscall.Kill(agent, syscall.SIGSTOP))
	wantRest("logs -l app=web", "[pod/b/main] healthy\n", "it did not answer within 2s")
	if r := u.prints("healthy\n", "logs b"); r.stderr != "" {
		t.Errorf("reading a pod of the other node said: %s", r.stderr)
	}
	wantRest("logs a", "", "it did not answer within 2s")

	chart.Kubectl(t, "patch", "daemonset", chart.Release, `--patch={"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": null},
		"template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": "node-b"}}}}}`)
	program.Must(t, syscall.Kill(agent, syscall.SIGKILL))
	chart.Kubectl(t, "wait", "pods", "--selector=app.kubernetes.io/component=agent", "--field-selector=spec.nodeName=node-a", "--for=delete", "--timeout=3m")
	wantRest("pods", "node-b", "")

	// The follow goes on where it was, with a new agent that has a new address and certificate.
	chart.Kubectl(t, "patch", "daemonset", chart.Release, `--patch={"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": null}}}}}`)
	newest := u.await("\n", "logs a --tail 1 --node-timeout=5s").stdout
	awaitText(t, followed, "\n"+newest)
	follower.Stop(syscall.SIGINT)
	for i, line := range strings.Fields(followed.String()) {
		if line != fmt.Sprint(i+1) {
			t.Fatalf("line %d of the follow is %s; it said: %s", i+1, line, &follower.Log)
		}
	}
}

// testDrain evicts the replicas while no node has room for new ones.
func testDrain(t *testing.T) {
	replicas := chart.Pods(t, "logapi")
	if len(replicas) != 2 || replicas[0].Node == replicas[1].Node {
		t.Fatalf("the replicas are %+v", replicas)
	}
	cluster.Kubectl(t, "cordon", cluster.Node, cluster.SecondNode)
	defer cluster.Kubectl(t, "uncordon", cluster.Node, cluster.SecondNode)
	evict := func(pod chart.Pod) error {
		eviction := fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod.Name)
		path := fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/eviction", chart.Namespace, pod.Name)
		_, err := program.Try(eviction, "kubectl", "create", "--raw", path, "--filename=-")
		return err
	}
	program.Eventually(t, patience, func() error { return evict(replicas[0]) })
	if err := evict(replicas[1]); err == nil || !strings.Contains(err.Error(), "disruption budget") {
		t.Errorf("evicting the last replica gave: %v", err)
	}
	user{T: t}.prints("healthy\n", "logs b -n patient")
}

// testDeletedNode deletes the second node while no replica of the log API runs.
func testDeletedNode(t *testing.T) {
	admin := user{T: t}
	chart.Kubectl(t, "scale", "deployment", "sweepd-logapi", "--replicas=0")
	chart.Kubectl(t, "wait", "pods", "--selector=app.kubernetes.io/component=logapi", "--for=delete", "--timeout=3m")
	cluster.Kubectl(t, "delete", "node", cluster.SecondNode)
	chart.Kubectl(t, "scale", "deployment", "sweepd-logapi", "--replicas=1")

	const note, query = "node node-b was deleted at ", "logs -n patient -l app=web --tail 1"
	if r := admin.await("[pod/a/main]", query); !strings.Contains(r.stderr, note) {
		t.Errorf("without a window: %+v", r)
	}
	if r := admin.try(query + " --since 1h"); r.status != 1 || !strings.Contains(r.stdout, "[pod/a/main]") || !strings.Contains(r.stderr, note) {
		t.Errorf("with a window: %+v", r)
	}
	admin.fails(1, note, "logs b -n patient")
	_, tab := admin.openPage("?ns=patient")
	tab.Await("#notes", "Node node-b was deleted at ")
	if r := admin.try("logs a -n patient --tail 1 --since 1h"); r.status != 0 || r.stderr != "" {
		t.Errorf("for a pod that runs: %+v", r)
	}
}
