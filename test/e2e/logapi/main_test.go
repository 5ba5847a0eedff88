//go:build e2e

// Package logapi runs `kubectl sweepd` on two nodes, as users who have only the role view in their own namespaces.
package logapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// patience is for whatever waits on a kubelet, on a loaded machine.
const patience = 3 * time.Minute

func TestMain(m *testing.M) {
	node := cluster.NodeOptions{KubeletConfig: cluster.KeepAll}
	cluster.EnterWith(cluster.Options{Nodes: []cluster.NodeOptions{node, node}})
	os.Exit(m.Run())
}

// TestPlugin shares one release among its parts. Those in the middle run side by side, each in its own namespace.
func TestPlugin(t *testing.T) {
	plugin := program.Build(t, "cmd/kubectl-sweepd")
	program.Must(t, os.Setenv("PATH", filepath.Dir(plugin)+":"+os.Getenv("PATH")))

	first := newTenant(t, "first")
	first.fails(1, "log API is off in this cluster; an administrator can turn it on with the chart's value logAPI.enabled=true", "pods")
	t.Run("the page without the log API", first.testPageWithoutLogAPI)
	chart.Install(t, "logAPI: {enabled: true, replicas: 1}")
	awaitNodes(t)
	first.fails(1, "the archive is off, so the logs of deleted pods are not kept; an administrator can turn it on", "logs job/nightly")
	chart.Install(t, "{logAPI: {enabled: true, maxStreamsPerNode: 12}, agent: {config: {archive: {ttl: 1h}, namespaceOverrides: ["+floodSettings+"]}}}")
	awaitNodes(t)

	t.Run("with all nodes up", func(t *testing.T) {
		// Unlike t.Parallel, this does not stop at the number of cores, and these mostly wait.
		var tests sync.WaitGroup
		defer tests.Wait()
		for name, test := range map[string]func(*testing.T){
			"a deleted Job":          testDeletedJob,
			"a Deployment":           testDeployment,
			"an incident":            testIncident,
			"following":              testFollowing,
			"containers and runs":    testContainersAndRuns,
			"dropped lines":          testDroppedLines,
			"other namespaces":       testOtherNamespaces,
			"resourceNames":          testResourceNames,
			"a namespace made again": testNamespaceMadeAgain,
			"a withdrawn right":      testWithdrawnRight,
			"direct calls":           testDirectCalls,
			"disks":                  testDisks,
			"the page":               testPage,
			"doctor":                 testDoctor,
		} {
			tests.Go(func() { t.Run(name, test) })
		}
	})
	t.Run("the limit of streams", testStreamLimit)
	t.Run("a node that is slow or down", testNodeTrouble)
	// Before the Secret is emptied: after that, one replica can have the old certificate for half a minute more than the other.
	t.Run("a drain", testDrain)
	chart.Kubectl(t, "rollout", "status", "deployment/sweepd-logapi", "--timeout=3m")

	// The log API takes half a minute to notice, and the execs do without it.
	before := publishedCertificate(t)
	chart.Kubectl(t, "patch", "secret", "sweepd-logapi", "--type=merge", `--patch={"data": null}`)
	t.Run("interrupted execs", testInterruptedExecs)
	program.Eventually(t, patience, func() error {
		if publishedCertificate(t) == before {
			return errors.New("the log API keeps its certificate")
		}
		return nil
	})
	awaitNodes(t)
	t.Run("a deleted node", testDeletedNode)
}

func publishedCertificate(t *testing.T) string {
	return cluster.Kubectl(t, "get", "apiservice", logapi.APIService, "--output=jsonpath={.spec.caBundle}")
}

// awaitNodes waits until the log API reaches both agents.
func awaitNodes(t *testing.T) {
	t.Helper()
	admin := user{T: t}
	program.Eventually(t, patience, func() error {
		result := admin.try("pods -n " + chart.Namespace + " -l app.kubernetes.io/component=agent")
		if result.status != 0 || !strings.Contains(result.stdout, cluster.Node) || !strings.Contains(result.stdout, cluster.SecondNode) {
			return fmt.Errorf("%+v", result)
		}
		return nil
	})
}

// user runs the plugin. Without flags, it is the administrator.
type user struct {
	*testing.T
	namespace, token string
}

// newTenant makes a namespace, and a user with the role view in it.
func newTenant(t *testing.T, namespace string) user {
	t.Helper()
	cluster.Kubectl(t, "create", "namespace", namespace)
	u := newUser(t, namespace, namespace)
	u.grant("view", "--clusterrole=view")
	return u
}

// newUser makes a user without rights. Its account is elsewhere, and so outlives the namespace.
func newUser(t *testing.T, name, namespace string) user {
	t.Helper()
	cluster.Kubectl(t, "create", "serviceaccount", name)
	return user{T: t, namespace: namespace, token: strings.TrimSpace(cluster.Kubectl(t, "create", "token", name))}
}

// grant binds a role to the user of the namespace's name, unless the flags name another.
func (u user) grant(binding string, flags ...string) {
	u.Helper()
	if !slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--serviceaccount") }) {
		flags = append(flags, "--serviceaccount=default:"+u.namespace)
	}
	u.kubectl(append([]string{"create", "rolebinding", binding}, flags...)...)
}

// kubectl runs as the administrator, in the user's namespace.
func (u user) kubectl(args ...string) string {
	u.Helper()
	return cluster.Kubectl(u, append([]string{"--namespace", u.namespace}, args...)...)
}

// apply waits for the namespace's service account, without which no pod is admitted.
func (u user) apply(manifest string) {
	u.Helper()
	u.kubectl("wait", "--for=create", "serviceaccount/default", "--timeout="+patience.String())
	cluster.Apply(u, manifest, "--namespace", u.namespace)
}

// podSpec runs a script in the container main.
func podSpec(node, restartPolicy, script string) string {
	return fmt.Sprintf(`{nodeName: %s, restartPolicy: %s, terminationGracePeriodSeconds: 1, automountServiceAccountToken: false,
  volumes: [{name: state, emptyDir: {}}],
  containers: [{name: main, image: %s, command: [sh, -c, %q], volumeMounts: [{name: state, mountPath: /state}]}]}`,
		node, restartPolicy, cluster.Busybox, script)
}

// startPod makes a pod with that metadata, such as "name: web".
func (u user) startPod(metadata, node, script string) {
	u.Helper()
	u.apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {%s}, spec: %s}", metadata, podSpec(node, "Always", script)))
}

func (u user) command(line string) *exec.Cmd {
	args := strings.Fields(line)
	// The line's own flags come later, and so win.
	own := []string{"sweepd", args[0], "--node-timeout=1m"}
	if u.token != "" {
		own = append(own, "--token="+u.token, "--namespace="+u.namespace)
	}
	return exec.Command("kubectl", append(own, args[1:]...)...)
}

// start runs `kubectl sweepd` in the background.
func (u user) start(line string) (*program.Process, *program.Buffer) {
	command, out := u.command(line), new(program.Buffer)
	command.Stdout = out
	return program.StartCommand(u, command), out
}

type result struct {
	status         int
	stdout, stderr string
}

func (u user) try(line string) result {
	var stdout, stderr strings.Builder
	command := u.command(line)
	command.Stdout, command.Stderr = &stdout, &stderr
	_ = command.Run() // The status tells.
	return result{status: command.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
}

// await repeats a command until it succeeds with text in its output.
func (u user) await(text, line string) (r result) {
	u.Helper()
	program.Eventually(u, patience, func() error {
		if r = u.try(line); r.status != 0 || !strings.Contains(r.stdout, text) {
			time.Sleep(time.Second) // Each try is two processes.
			return fmt.Errorf("kubectl sweepd %s lacks %q: %.2000s", line, text, fmt.Sprintf("%+v", r))
		}
		return nil
	})
	return r
}

func (u user) prints(want, line string) result {
	u.Helper()
	r := u.try(line)
	if r.status != 0 || r.stdout != want {
		u.Errorf("kubectl sweepd %s: got %+v, want %q", line, r, want)
	}
	return r
}

// fails wants no output, and that status and message.
func (u user) fails(status int, message, line string) {
	u.Helper()
	r := u.try(line)
	if r.status != status || r.stdout != "" || !strings.Contains(r.stderr, message) {
		u.Errorf("kubectl sweepd %s: got %+v, want status %d and %q", line, r, status, message)
	}
}

// awaitEnd waits for a command that is to end by itself.
func awaitEnd(t *testing.T, process *program.Process) int {
	t.Helper()
	ended := make(chan int, 1)
	go func() { ended <- process.Wait() }()
	select {
	case status := <-ended:
		return status
	case <-time.After(patience):
		t.Fatalf("it still runs, and said: %s", &process.Log)
		return 0
	}
}

type jsonLine struct {
	Time                                  time.Time
	Pod, Container, Node, Stream, Message string
}

func decodeLines(t *testing.T, output string) (lines []jsonLine) {
	t.Helper()
	for text := range strings.Lines(output) {
		var line jsonLine
		program.Must(t, json.Unmarshal([]byte(text), &line))
		lines = append(lines, line)
	}
	return lines
}
