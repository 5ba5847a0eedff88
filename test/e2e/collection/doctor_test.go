//go:build e2e

package collection

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

func expectAll(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func doctorInThePod(t *testing.T, agent chart.Pod) {
	table := chart.Kubectl(t, "exec", agent.Name, "--", "sweepd", "doctor")
	expectAll(t, table, "containerd answers", "the kubelet prunes to 5", "An agent holds", "Leases tell", "Logs can be linked",
		"Links can be made and removed", "allows what the agent needs", "Faults: 0")
	t.Log("\n" + table)

	table, err := program.Try("", "kubectl", "--namespace", chart.Namespace, "exec", agent.Name, "--",
		"sweepd", "doctor", "--container-log-max-size=50Mi")
	if err == nil {
		t.Error("a fault gives exit status 0")
	}
	expectAll(t, table, "The kubelet rotates first: its containerLogMaxSize is 10Mi")
}

// doctorOnABadNode has a user with no rights, and a filesystem of its own with no room.
func doctorOnABadNode(t *testing.T) {
	logs, kubeconfig := t.TempDir(), filepath.Join(t.TempDir(), "kubeconfig")
	program.Run(t, "mount", "-t", "tmpfs", "-o", "size=256k,nr_inodes=3", "tmpfs", logs)
	t.Cleanup(func() { program.Run(t, "umount", logs) })
	program.Must(t, os.WriteFile(kubeconfig, []byte(cluster.Kubectl(t, "config", "view", "--raw", "--minify", "--flatten")), 0o600))
	user := cluster.Kubectl(t, "config", "view", "--minify", "--output=jsonpath={.users[0].name}")
	cluster.Kubectl(t, "--kubeconfig", kubeconfig, "config", "set", "users."+user+".act-as", "nobody")
	doctor := func() string {
		table, _ := program.Try("", program.Build(t, "cmd/sweepd"), "doctor", "--kubeconfig", kubeconfig, "--node-name", cluster.Node,
			"--config", cluster.Settings(t, "archive: {ttl: 1h}\npodLogsDir: "+logs))
		return table
	}
	expectAll(t, doctor(), "The disk is full", "invalid cross-device link", "may not list pods, watch pods, get nodes, get nodereports")

	for _, name := range []string{"a", "b"} {
		program.Must(t, os.WriteFile(filepath.Join(logs, name), nil, 0o600))
	}
	expectAll(t, doctor(), "0 of 3 inodes are free")
}

// archiveIsRemoved follows the manual's steps for removing sweepd.
func archiveIsRemoved(t *testing.T) {
	const archive = "/var/log/sweepd"
	if runs, _ := filepath.Glob(archive + "/v1/default_keep-live_*/*/*"); len(runs) == 0 {
		t.Fatal("the archive has no link to a live pod's logs")
	}
	program.Must(t, os.WriteFile(archive+"/other", nil, 0o600))
	chart.Uninstall(t)

	manifest, err := os.ReadFile(filepath.Join(program.Root(t), "deploy", "remove-archive.yaml"))
	program.Must(t, err)
	withImage := strings.ReplaceAll(string(manifest), "docker.io/library/busybox:1.37", cluster.Busybox)
	_, err = program.Try(withImage, "kubectl", "--namespace", chart.Namespace, "apply", "--filename=-")
	program.Must(t, err)
	chart.Kubectl(t, "rollout", "status", "--timeout=3m", "daemonset/sweepd-remove-archive")
	if left := program.Run(t, "ls", "-A", archive); left != "other\n" {
		t.Errorf("%s has %q", archive, left)
	}
	awaitOutput(t, "idle\n", "logs", "keep-live", "--container=idle")
}
