// Package chart builds the image and installs the Helm chart on the test cluster, as a user would.
package chart

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/sweepd/sweepd/test/program"
)

// The release, and the values of its pods' component label.
const (
	Release    = "sweepd"
	Namespace  = "sweepd"
	Agent      = "agent"
	Controller = "controller"
)

// Dir returns the chart's directory.
func Dir(t program.T) string { return filepath.Join(program.Root(t), "deploy", "helm", "sweepd") }

var loaded sync.Once

// LoadImage runs `make image` and gives the nodes the result, under the chart's default name. It does so once.
func LoadImage(t program.T) {
	t.Helper()
	loaded.Do(func() {
		// Suites that run side by side share bin/image.
		lock, err := os.Open(Dir(t))
		program.Must(t, err)
		defer lock.Close()
		program.Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

		BuildImage(t, program.Root(t), "VERSION=test")
	})
}

// BuildImage runs `make image` with those variables in a source tree, and gives the nodes the result.
func BuildImage(t program.T, source string, variables ...string) {
	t.Helper()
	// A store of its own leaves no image behind on the machine.
	dir := t.TempDir()
	store, archive := filepath.Join(dir, "storage.conf"), filepath.Join(dir, "image.tar")
	storage := fmt.Appendf(nil, "[storage]\ndriver = 'vfs'\ngraphroot = '%[1]s/root'\nrunroot = '%[1]s/run'\n", dir)
	program.Must(t, os.WriteFile(store, storage, 0o644))
	command := []string{"CONTAINERS_STORAGE_CONF=" + store, "make", "-C", source, "image", "IMAGE_ARCHIVE=" + archive}
	program.Run(t, "env", append(command, variables...)...)
	program.Run(t, "import-image", archive)
}

// Render returns the manifests that values, in YAML, result in. It needs no cluster. The flags are Helm's.
func Render(t program.T, values string, flags ...string) (string, error) {
	t.Helper()
	args := []string{"template", Release, Dir(t), "--namespace", Namespace, "--kube-version=1.34.0", "--values", "-"}
	return program.Try(values, "helm", append(args, flags...)...)
}

// Objects is Render for values that are valid, with each manifest read into an O.
func Objects[O any](t program.T, values string) (objects []O) {
	t.Helper()
	manifests, err := Render(t, values)
	program.Must(t, err)
	for manifest := range strings.SplitSeq(manifests, "\n---\n") {
		var object O
		program.Must(t, yaml.Unmarshal([]byte(manifest), &object))
		objects = append(objects, object)
	}
	return objects
}

// Install installs the release, or upgrades it to exactly these values, and waits until its pods are Ready.
// Settings that restart no pod, as the controller's and with agent.settingsUpdate live, are on their way when it returns.
func Install(t program.T, values string) {
	t.Helper()
	LoadImage(t)
	install(t, Dir(t), values)
}

// LoadReleasedImage gives the nodes the image of the last release, built from its source, with the tag and version "last".
func LoadReleasedImage(t program.T, source string) {
	t.Helper()
	BuildImage(t, source, "IMAGE=localhost/sweepd:last", "VERSION=last")
}

// InstallReleased is Install for the last release's chart. It must follow LoadReleasedImage.
func InstallReleased(t program.T, source, values string) {
	t.Helper()
	install(t, filepath.Join(source, "deploy", "helm", "sweepd"), values, "--set", "image.tag=last")
}

func install(t program.T, dir, values string, flags ...string) {
	t.Helper()
	args := []string{"upgrade", "--install", Release, dir, "--namespace", Namespace, "--create-namespace", "--reset-values", "--values", "-"}
	_, err := program.Try(values, "helm", append(args, flags...)...)
	program.Must(t, err)
	AwaitRollout(t)
	Refresh(t)
}

// Refresh has the kubelet bring the pods' ConfigMaps up to date, which it does once a minute, or when a pod changes.
func Refresh(t program.T) {
	t.Helper()
	// A pod that a rollout has replaced may vanish meanwhile.
	program.Eventually(t, time.Minute, func() error {
		_, err := program.Try("", "kubectl", "--namespace", Namespace, "annotate", "pods", "--overwrite",
			"--selector=app.kubernetes.io/instance="+Release, "test/refreshed="+time.Now().Format(time.RFC3339Nano))
		return err
	})
}

// AwaitRollout waits until the release's pods are current and Ready.
func AwaitRollout(t program.T) {
	t.Helper()
	for _, workload := range strings.Fields(Kubectl(t, "get", "daemonsets,deployments", "--selector=app.kubernetes.io/instance="+Release, "--output=name")) {
		if _, err := program.Try("", "kubectl", "--namespace", Namespace, "rollout", "status", "--timeout=3m", workload); err != nil {
			logs, _ := program.Try("", "kubectl", "--namespace", Namespace, "logs", workload)
			t.Fatalf("%v\n%s\n%s", err, Kubectl(t, "describe", "pods"), logs)
		}
	}
}

// Uninstall removes the release, and waits until its pods are gone.
func Uninstall(t program.T) {
	t.Helper()
	program.Run(t, "helm", "uninstall", Release, "--namespace", Namespace)
	Kubectl(t, "wait", "pods", "--selector=app.kubernetes.io/instance="+Release, "--for=delete", "--timeout=2m")
}

// Kubectl runs a kubectl command in the release's namespace.
func Kubectl(t program.T, args ...string) string {
	t.Helper()
	return program.Run(t, "kubectl", append([]string{"--namespace", Namespace}, args...)...)
}
