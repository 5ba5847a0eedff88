//go:build e2e

// Package bucket runs the chart on two nodes against a real S3 server, and reads the logs of a node that is gone.
package bucket

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/record"
	"github.com/sweepd/sweepd/test/browser"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/s3"
)

const (
	// patience is for whatever waits on a kubelet, on a loaded machine.
	patience      = 3 * time.Minute
	flushInterval = 5 * time.Second
	// counter prints numbered lines until it is told to stop, and then their number.
	counter = `trap 'stop=1' TERM; i=0; while [ -z "$stop" ]; do i=$((i+1)); echo line $i; usleep 50000; done; echo total $i`
)

var secondKubelet = cluster.Component(cluster.SecondNode, "kubelet")

func TestMain(m *testing.M) {
	node := cluster.NodeOptions{KubeletConfig: cluster.KeepAll}
	cluster.EnterWith(cluster.Options{Nodes: []cluster.NodeOptions{node, node}})
	os.Exit(m.Run())
}

// TestLogsOutliveTheirNode leaves the archive off, so that only the bucket has what a node has removed.
func TestLogsOutliveTheirNode(t *testing.T) {
	plugin := program.Build(t, "cmd/kubectl-sweepd")
	program.Must(t, os.Setenv("PATH", filepath.Dir(plugin)+":"+os.Getenv("PATH")))
	server := s3.StartInCluster(t)
	cluster.Kubectl(t, "create", "namespace", chart.Namespace)
	cluster.Apply(t, s3.Writer.Manifest(chart.Namespace, "writer")+"\n---\n"+s3.Admin.Manifest(chart.Namespace, "reader"))
	install := func(agentsInterval time.Duration) {
		chart.Install(t, fmt.Sprintf(`
logAPI: {enabled: true, nodeSelector: {kubernetes.io/hostname: %s}}
agent: {config: {containerLogMaxSize: 1Mi, containerLogMaxFiles: 2, bucket: {flushInterval: %s}}}
bucket: {url: "s3://%s/e2e", endpoint: %q, flushInterval: %s, ttl: 7d, excludeNamespaces: [private, "secret-*"], agentSecret: writer, logAPISecret: reader}`,
			cluster.Node, agentsInterval, s3.Bucket, server.Endpoint, flushInterval))
	}
	install(time.Hour)
	shop, other := newTenant(t, "shop"), newTenant(t, "other")
	t.Run("flushes before their time", func(t *testing.T) { testEarlyFlushes(t, server, other) })
	install(flushInterval)

	shop.apply(t, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: %s}}}`, podSpec(cluster.SecondNode, counter)))
	t.Run("at the seam", func(t *testing.T) { testSeam(t, shop) })
	t.Run("a drained node", func(t *testing.T) { testDrainedNode(t, shop, other) })
	t.Run("a killed node", func(t *testing.T) { testKilledNode(t, shop) })
	t.Run("a namespace made again", func(t *testing.T) { testNamespaceMadeAgain(t, shop) })
}

// tenant has only the role view, in one namespace. Without a token, it is the administrator.
type tenant struct{ namespace, token string }

func newTenant(t *testing.T, namespace string) tenant {
	cluster.Kubectl(t, "create", "serviceaccount", namespace)
	u := tenant{namespace: namespace, token: strings.TrimSpace(cluster.Kubectl(t, "create", "token", namespace))}
	u.createNamespace(t)
	return u
}

func (u tenant) createNamespace(t *testing.T) {
	cluster.Kubectl(t, "create", "namespace", u.namespace)
	cluster.Kubectl(t, "create", "rolebinding", "view", "--namespace", u.namespace, "--clusterrole=view", "--serviceaccount=default:"+u.namespace)
}

func (u tenant) apply(t *testing.T, manifest string) {
	cluster.Kubectl(t, "wait", "--namespace", u.namespace, "--for=create", "serviceaccount/default", "--timeout="+patience.String())
	cluster.Apply(t, manifest, "--namespace", u.namespace)
}

func (u tenant) startPod(t *testing.T, name, node, script string) {
	u.apply(t, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: %s}", name, podSpec(node, script)))
}

func podSpec(node, script string) string {
	return fmt.Sprintf(`{nodeSelector: {kubernetes.io/hostname: %s}, automountServiceAccountToken: false, terminationGracePeriodSeconds: 5,
  containers: [{name: main, image: %s, command: [sh, -c, %q]}]}`, node, cluster.Busybox, script)
}

type result struct {
	status         int
	stdout, stderr string
}

func (r result) String() string {
	return fmt.Sprintf("status %d, %d lines that end with %q, and: %s", r.status, strings.Count(r.stdout, "\n"), r.stdout[max(len(r.stdout)-200, 0):], r.stderr)
}

// command is one of `kubectl sweepd`. The line's own flags come later, and so win.
func (u tenant) command(line string) *exec.Cmd {
	args := strings.Fields(line)
	own := []string{"sweepd", args[0], "--node-timeout=1m", "--namespace=" + u.namespace}
	if u.token != "" {
		own = append(own, "--token="+u.token)
	}
	return exec.Command("kubectl", append(own, args[1:]...)...)
}

func (u tenant) run(line string) result {
	var stdout, stderr strings.Builder
	command := u.command(line)
	command.Stdout, command.Stderr = &stdout, &stderr
	_ = command.Run() // The status tells.
	return result{status: command.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
}

// await repeats a command until it succeeds with a text in its output that many times.
func (u tenant) await(t *testing.T, line, text string, times int) (r result) {
	t.Helper()
	program.Eventually(t, patience, func() error {
		if r = u.run(line); r.status != 0 || strings.Count(r.stdout, text) != times {
			time.Sleep(time.Second) // Each try is two processes.
			return fmt.Errorf("kubectl sweepd %s does not have %q %d times: %s", line, text, times, r)
		}
		return nil
	})
	return r
}

func (u tenant) pods(t *testing.T, target string) []logapi.Pod {
	t.Helper()
	var pods struct{ Items []logapi.Pod }
	r := u.run("pods -o json " + target)
	if err := json.Unmarshal([]byte(r.stdout), &pods); err != nil || r.status != 0 {
		t.Fatalf("pods: %v, %s", err, r)
	}
	return pods.Items
}

// countLines fails unless the lines that start with "line" are numbered from 1 on, each once.
func countLines(t *testing.T, output string) (count int) {
	t.Helper()
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); words[0] == "line" {
			if count++; words[1] != strconv.Itoa(count) {
				t.Fatalf("in place of line %d comes %.80q", count, line)
			}
		}
	}
	return count
}

func testSeam(t *testing.T, shop tenant) {
	const lines = 8000
	script := fmt.Sprintf(`for i in $(seq 0 15); do head -c 375000 /dev/urandom | base64 -w 1000 | awk -v i=$i '{print "line", i*500+NR, $0}'; sleep 1; done
echo total %d; sleep 1000`, lines)
	shop.startPod(t, "loud", cluster.Node, script)
	shop.await(t, "logs loud --tail 1", "total", 1)
	program.Eventually(t, patience, func() error {
		if run := shop.pods(t, "loud")[0].Containers[0].Runs[0]; run.BucketBytes < 2*run.DiskBytes {
			return fmt.Errorf("the node still has much of it: %+v", run)
		}
		return nil
	})
	r := shop.run("logs loud")
	// Its last lines may be on their way, which is all that there can be to say.
	if strings.Count(r.stderr, "\n") != strings.Count(r.stderr, "waiting for the node's next pack") || r.status != 0 || countLines(t, r.stdout) != lines {
		t.Errorf("all: %s", r)
	}
	if r := shop.run("logs loud --tail 7000"); r.status != 0 || !strings.HasPrefix(r.stdout, "line 1002 ") || strings.Count(r.stdout, "\n") != 7000 {
		t.Errorf("a tail: %s", r)
	}
}

func deleteSecondNode(t *testing.T) {
	cluster.Kubectl(t, "delete", "node", cluster.SecondNode)
	cluster.Kubectl(t, "delete", "pods", "--all-namespaces", "--field-selector=spec.nodeName="+cluster.SecondNode, "--force")
}

func testDrainedNode(t *testing.T, shop, other tenant) {
	shop.await(t, "logs deploy/web", "line 20\n", 2)
	startServices(t, shop, other)
	cluster.Kubectl(t, "drain", cluster.SecondNode, "--ignore-daemonsets", "--timeout="+patience.String())
	chart.Kubectl(t, "delete", "pods", "--field-selector=spec.nodeName="+cluster.SecondNode) // As a node's shutdown does.
	cluster.Stop(t, secondKubelet)
	killContainers(t)
	deleteSecondNode(t)

	r := shop.await(t, "logs deploy/web --since 1h", "total", 2)
	t.Run("a search", func(t *testing.T) { testSearch(t, shop, other) })
	if !strings.Contains(r.stderr, "the bucket has what it sent until") || strings.Contains(r.stderr, "missing") {
		t.Errorf("nothing is missing, but: %s", r)
	}
	pods := shop.pods(t, "deploy/web")
	if len(pods) != 2 {
		t.Fatalf("want two pods: %+v", pods)
	}
	for _, pod := range pods {
		if pod.Status() != "Deleted" || pod.Node != cluster.SecondNode {
			t.Errorf("listed as %+v", pod)
		}
		r := shop.run("logs " + pod.Name)
		if r.status != 0 || !strings.HasSuffix(r.stdout, fmt.Sprintf("\ntotal %d\n", countLines(t, r.stdout))) {
			t.Errorf("%s: %s", pod.Name, r)
		}
	}
	for _, line := range []string{"logs deploy/web", "logs deploy/web -n shop", "logs -A -l app=web", "pods -n shop", "logs -n shop " + pods[0].Name} {
		if r := other.run(line); r.status == 0 || r.stdout != "" {
			t.Errorf("another tenant's %s: %s", line, r)
		}
	}
	// The plugin stops at the listing, so this asks for the lines without it.
	request := logapi.Request{Node: pods[0].Node, Pod: pods[0].Name, UID: pods[0].UID, Container: "main"}
	request.Tail = -1
	for _, ask := range []struct {
		by        tenant
		namespace string
	}{{shop, "shop"}, {other, "shop"}, {other, "other"}} {
		path := logapi.Read.Path(ask.namespace) + "?" + request.Values().Encode()
		frames, err := program.Try("", "kubectl", "--token="+ask.by.token, "get", "--raw", path)
		if strings.Contains(frames, "total") != (ask.by == shop) {
			t.Errorf("%s asks in %s, and gets %d bytes: %v", ask.by.namespace, ask.namespace, len(frames), err)
		}
	}
}

// killContainers ends the second node's containers without warning.
func killContainers(t *testing.T) {
	for line := range strings.Lines(program.Run(t, "on-node", cluster.SecondNode, "ctr", "-n", "k8s.io", "tasks", "list")) {
		if task := strings.Fields(line); task[2] == "RUNNING" {
			pid, err := strconv.Atoi(task[1])
			if program.Must(t, err); pid > 1 {
				_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended with its sandbox.
			}
		}
	}
}

// testKilledNode runs on a new Node of the same name, which the kubelet registered when the test before started it again.
func testKilledNode(t *testing.T, shop tenant) {
	cluster.Kubectl(t, "delete", "deployment", "web", "--namespace", shop.namespace)
	shop.startPod(t, "spot", cluster.SecondNode, counter)
	program.Eventually(t, patience, func() error {
		var pods struct{ Items []logapi.Pod }
		r := shop.run("pods spot -o json")
		if json.Unmarshal([]byte(r.stdout), &pods) != nil || len(pods.Items) == 0 || len(pods.Items[0].Containers[0].Runs) == 0 {
			return fmt.Errorf("it has not started: %s", r)
		}
		if run := pods.Items[0].Containers[0].Runs[0]; run.BucketBytes == 0 || time.Since(run.Oldest) < 3*flushInterval {
			return fmt.Errorf("it has not run for three flushes: %+v", run)
		}
		return nil
	})
	cluster.Stop(t, secondKubelet)
	killContainers(t)
	logs, _ := filepath.Glob(cluster.Path(cluster.SecondNode, cluster.PodLogs+"/shop_spot_*/main/0.log"))
	if len(logs) != 1 {
		t.Fatalf("its logs are %q", logs)
	}
	content, err := os.ReadFile(logs[0])
	program.Must(t, err)
	var written []time.Time
	for line := range strings.Lines(string(content)) {
		at, _ := record.Start([]byte(line))
		written = append(written, at)
	}

	if r := shop.run("logs spot"); r.status != 1 || countLines(t, r.stdout) == 0 || !strings.Contains(r.stderr, "node "+cluster.SecondNode) {
		t.Errorf("while the Node exists, and is down: %s", r)
	}
	deleteSecondNode(t)
	r := shop.await(t, "logs spot", "line 1\n", 1)
	count := countLines(t, r.stdout)
	// An upload that was under way is lost too.
	const upload = 2 * time.Second
	last := written[count-1]
	if lost := written[len(written)-1].Sub(last); lost > flushInterval+upload {
		t.Errorf("%d of %d lines were read, and the last %s are missing", count, len(written), lost)
	}
	if want := "lines after " + last.UTC().Format(time.RFC3339Nano) + " may be missing"; !strings.Contains(r.stderr, want) {
		t.Errorf("no %q in: %s", want, r)
	}

	_, tab := browser.Start(t).Launch(t, shop.command("ui --no-open --port=0"))
	tab.Await("#notes", "the bucket has what it sent until")
	tab.Click("#pods a.deleted", "spot")
	tab.Await("#total", fmt.Sprintf("%d lines", count))
	tab.Await(".row:last-child .text", fmt.Sprintf("line %d", count))
	tab.Await("#notes", "node "+cluster.SecondNode+" has not sent the end of run 0")
}

func testNamespaceMadeAgain(t *testing.T, shop tenant) {
	cluster.Kubectl(t, "delete", "pods", "--all", "--namespace", shop.namespace, "--force")
	cluster.Kubectl(t, "delete", "namespace", shop.namespace, "--timeout="+patience.String())
	shop.createNamespace(t)
	tenant{namespace: shop.namespace}.await(t, "logs deploy/web", "total", 2)
	if r := shop.await(t, "pods -o json", "uid", 0); strings.Contains(r.stdout, "web") {
		t.Errorf("its next owner lists: %s", r)
	}
	if r := shop.run("logs deploy/web"); r.status == 0 || r.stdout != "" {
		t.Errorf("its next owner reads: %s", r)
	}
}
