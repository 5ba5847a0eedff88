// Package cluster drives the Kubernetes cluster that ./run boots: a
// real kubelet, containerd, API server, scheduler and controller manager.
package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

// What the cluster has from the start.
const (
	Node    = "node-a"
	Busybox = "localhost/busybox:test"
	Socket  = "/run/containerd/containerd.sock"
	PodLogs = "/var/log/pods"
)

// Dir holds log/NAME and NAME.pid for each component, and manifests/ for static pods.
func Dir() string { return os.Getenv("CLUSTER_DIR") }

// Kubectl runs a kubectl command that must succeed, and returns its output.
func Kubectl(t program.T, args ...string) string {
	t.Helper()
	return program.Run(t, "kubectl", args...)
}

// Apply creates or updates the objects of a manifest. The flags are kubectl's.
func Apply(t program.T, manifest string, flags ...string) {
	t.Helper()
	_, err := program.Try(manifest, "kubectl", append([]string{"apply", "-f", "-"}, flags...)...)
	program.Must(t, err)
}

// PID returns the process ID of a component, such as kubelet, containerd or kube-apiserver.
func PID(t program.T, component string) int {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Dir(), component+".pid"))
	program.Must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	program.Must(t, err)
	return pid
}

// ContainerPID returns the first node's ID for the process of a container, whose ID is as a pod's status gives it.
func ContainerPID(t program.T, id string) (pid int) {
	t.Helper()
	// A busy containerd leaves out the tasks whose shims answer late.
	program.Eventually(t, 20*time.Second, func() error {
		_, rest, _ := strings.Cut(program.Run(t, "ctr", "-n", "k8s.io", "tasks", "list"), strings.TrimPrefix(id, "containerd://"))
		if _, err := fmt.Sscan(rest, &pid); err != nil || pid <= 0 {
			return fmt.Errorf("the container %q has no process", id)
		}
		return nil
	})
	return pid
}

func alive(pid int) bool {
	// A process that is dying loses its command line before it lets go of its sockets.
	tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	return len(tasks) > 0
}

// Stop kills a component. It is started again when the test ends, if the test has not done so.
func Stop(t program.T, component string) {
	t.Helper()
	pid := PID(t, component)
	program.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	program.Eventually(t, time.Minute, func() error {
		if alive(pid) {
			return errors.New(component + " still runs")
		}
		return nil
	})
	t.Cleanup(func() { Start(t, component) })
}

// Start starts a stopped component as it was started first, and waits until it answers.
func Start(t program.T, component string) {
	t.Helper()
	if alive(PID(t, component)) {
		return
	}
	base := filepath.Join(Dir(), component)
	saved, err := os.ReadFile(base + ".cmd")
	program.Must(t, err)
	log, err := os.OpenFile(filepath.Join(Dir(), "log", component), os.O_WRONLY|os.O_APPEND, 0)
	program.Must(t, err)
	defer log.Close()
	args := strings.Split(string(bytes.TrimSuffix(saved, []byte{0})), "\x00")
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.Stdout, command.Stderr = Dir(), log, log
	program.Must(t, command.Start())
	go func() { _ = command.Wait() }()
	program.Must(t, os.WriteFile(base+".pid", []byte(strconv.Itoa(command.Process.Pid)), 0o644))

	program.Eventually(t, 2*time.Minute, func() (err error) {
		switch node, name := splitComponent(component); name {
		case "kubelet":
			_, err = program.Try("", "on-node", node, "busybox", "wget", "-qO-", "http://127.0.0.1:10248/healthz")
		case "containerd":
			_, err = program.Try("", "on-node", node, "ctr", "version")
		case "kube-apiserver":
			_, err = program.Try("", "kubectl", "get", "--raw", "/readyz")
		}
		return err
	})
}

// ConfigureKubelet restarts the kubelet with settings in place of those given before.
func ConfigureKubelet(t program.T, settings string) {
	t.Helper()
	ConfigureKubeletOn(t, Node, settings)
}

// ConfigureKubeletOn is ConfigureKubelet for any node.
func ConfigureKubeletOn(t program.T, node, settings string) {
	t.Helper()
	kubelet := Component(node, "kubelet")
	const marker = "# The caller's settings.\n"
	path := filepath.Join(Dir(), kubelet+".yaml")
	content, err := os.ReadFile(path)
	program.Must(t, err)
	base, _, _ := strings.Cut(string(content), marker)
	program.Must(t, os.WriteFile(path, []byte(base+marker+settings+"\n"), 0o644))
	Stop(t, kubelet)
	Start(t, kubelet)
}
