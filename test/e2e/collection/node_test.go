//go:build e2e

package collection

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// letRunsPileUp has the kubelet leave a container's old runs to sweepd. Only a flag can say so.
func letRunsPileUp(t *testing.T) {
	path := filepath.Join(cluster.Dir(), "kubelet.cmd")
	command, err := os.ReadFile(path)
	program.Must(t, err)
	program.Must(t, os.WriteFile(path, append(command, "--maximum-dead-containers-per-container=100\x00"...), 0o644))
	cluster.Stop(t, "kubelet")
	cluster.Start(t, "kubelet")
}

// traces lists what the node holds of the pods whose names start with prefix.
func traces(t *testing.T, prefix string) []string {
	t.Helper()
	runtime, err := cri.New(cri.Options{Endpoint: cluster.Socket})
	program.Must(t, err)
	defer runtime.Close()
	containers, containersErr := runtime.Containers(t.Context(), cri.Filter{})
	sandboxes, sandboxesErr := runtime.Sandboxes(t.Context(), cri.Filter{})
	program.Must(t, errors.Join(containersErr, sandboxesErr))

	var found []string
	for _, c := range containers {
		if strings.HasPrefix(c.Pod.Name, prefix) {
			found = append(found, fmt.Sprintln("container", c.Pod.Name, c.Name, c.ID, c.State))
		}
	}
	for _, s := range sandboxes {
		if strings.HasPrefix(s.Pod.Name, prefix) {
			found = append(found, fmt.Sprintln("sandbox", s.Pod.Name, s.ID, map[bool]string{true: "ready", false: "stopped"}[s.Ready]))
		}
	}
	for _, pattern := range []string{"pods/*_" + prefix + "*", "pods/*_" + prefix + "*/*/*", "containers/" + prefix + "*"} {
		paths, _ := filepath.Glob("/var/log/" + pattern) // The patterns are well formed.
		for _, path := range paths {
			found = append(found, path+"\n")
		}
	}
	slices.Sort(found)
	return found
}

// namedRuns returns the containers on the node that the pod's status names, which `kubectl logs` reads.
func namedRuns(t *testing.T, pod string) []string {
	t.Helper()
	ids := strings.Fields(strings.ReplaceAll(cluster.Kubectl(t, "get", "pod", pod, "--output=jsonpath={..containerID}"), "containerd://", ""))
	slices.Sort(ids)
	present := strings.Join(traces(t, pod), "")
	return slices.DeleteFunc(ids, func(id string) bool { return !strings.Contains(present, " "+id+" ") })
}

// awaitTraces waits until that many of the traces have each text, and returns them all.
func awaitTraces(t *testing.T, prefix string, counts map[string]int) (found []string) {
	t.Helper()
	program.Eventually(t, 2*time.Minute, func() error {
		found = traces(t, prefix)
		for text, want := range counts {
			if got := strings.Count(strings.Join(found, ""), text); got != want {
				return fmt.Errorf("%d of %q, want %d, in:\n%s", got, text, want, found)
			}
		}
		return nil
	})
	return found
}

func awaitNoTrace(t *testing.T, prefix string) {
	t.Helper()
	awaitTraces(t, prefix, map[string]int{"\n": 0})
}

// script is a container that notes each of its runs in a file of the node, prints its name, and goes on with then.
func script(name, then string) string {
	return fmt.Sprintf(`{name: %[1]s, image: %[2]s, command: [sh, -c, "echo >>/runs/%[1]s; echo %[1]s; %[3]s"], volumeMounts: [{name: runs, mountPath: /runs}]}`,
		name, cluster.Busybox, then)
}

func runsDir() string { return filepath.Join(cluster.Dir(), "runs") }

func runsOf(container string) int {
	text, _ := os.ReadFile(filepath.Join(runsDir(), container)) // It has not run.
	return len(text)
}

func spec(fields string) string {
	return fmt.Sprintf(`{%s, hostNetwork: true, automountServiceAccountToken: false, terminationGracePeriodSeconds: 0,
  volumes: [{name: runs, hostPath: {path: %s, type: DirectoryOrCreate}}]}`, fields, runsDir())
}

func pod(namespace, name, fields string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Pod\nmetadata: {name: %s, namespace: %s}\nspec: %s\n", name, namespace, spec(fields))
}

// abandon runs three pods to their end, stops the kubelet, deletes them from the API, and returns their traces.
func abandon(t *testing.T, prefix string) []string {
	t.Helper()
	names := []string{prefix + "-a", prefix + "-b", prefix + "-c"}
	var manifest string
	for _, name := range names {
		manifest += pod("default", name, "restartPolicy: Never, containers: ["+script(name, "true")+"]")
	}
	cluster.Apply(t, manifest)
	found := awaitTraces(t, prefix, map[string]int{" exited": 3, " stopped": 3, "/0.log": 3, "/containers/": 3})
	cluster.Stop(t, "kubelet")
	cluster.Kubectl(t, append([]string{"delete", "pods", "--force", "--grace-period=0"}, names...)...)
	return found
}

func awaitPasses(t *testing.T, agent chart.Pod, more float64) {
	t.Helper()
	const passes, ok = "sweepd_gc_passes_total", `result="ok"`
	agent.AwaitMetric(t, agent.Metric(t, passes, ok)+more, passes, ok)
}

func awaitReport(t *testing.T, good func(nodeapi.Report) bool) (report nodeapi.Report) {
	t.Helper()
	program.Eventually(t, 2*time.Minute, func() error {
		text, err := program.Try("", "kubectl", "get", "--raw", "/apis/sweepd.io/v1alpha1/nodereports/"+cluster.Node)
		if err != nil {
			return err
		}
		report = nodeapi.Report{}
		program.Must(t, json.Unmarshal([]byte(text), &report))
		if !good(report) {
			return errors.New("the report is " + text)
		}
		return nil
	})
	return report
}

func awaitOutput(t *testing.T, want string, args ...string) {
	t.Helper()
	program.Eventually(t, 2*time.Minute, func() error {
		output, err := program.Try("", "kubectl", args...)
		if err == nil && !strings.Contains(output, want) {
			err = fmt.Errorf("no %q in the output of kubectl %s:\n%s", want, args, output)
		}
		return err
	})
}
