package readers

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

const collectorImage = "localhost/otel:test"

var collectorImageOnce sync.Once

// collectorManifest is not root. Its group may read the logs, as on most nodes.
const collectorManifest = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: %[1]s, namespace: default}
spec:
  selector: {matchLabels: {collector: %[1]s}}
  template:
    metadata: {labels: {collector: %[1]s}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 10
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 0}
      containers:
        - name: otel
          image: %[2]s
          command: [sh, -c, "exec otel '-include=%[3]s' -from-head=%[4]t >/output"]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: logs, mountPath: /var/log/pods, readOnly: true}, {name: output, mountPath: /output}]
      volumes: [{name: logs, hostPath: {path: /var/log/pods}}, {name: output, hostPath: {path: %[5]q}}]
`

// daemonSet is OpenTelemetry in a pod of the test cluster. It prints to a named pipe.
type daemonSet struct {
	t                  program.T
	name, glob, output string
	pid                int
}

// LoadImage gives the test cluster the image of StartInPod, for a caller that must not wait for that later.
func LoadImage(t program.T) {
	collectorImageOnce.Do(func() { program.Run(t, "load-image", collectorImage, program.Build(t, "test/readers/otel")) })
}

// StartInPod is Start for OpenTelemetry as a DaemonSet of that name in the default namespace. A restart replaces its pod.
func StartInPod(t program.T, name, path string) *Reader {
	t.Helper()
	LoadImage(t)
	source := sourceOf(t, path)
	d := &daemonSet{t: t, name: name, glob: source.glob(), output: filepath.Join(t.TempDir(), "output")}
	r := &Reader{Tally: &Tally{}, Kind: OpenTelemetry, Name: "default/" + name, t: t, live: path, controls: d}

	program.Must(t, syscall.Mkfifo(d.output, 0))
	program.Must(t, os.Chmod(d.output, 0o660))
	// Open for writing too, the pipe does not end between two pods.
	pipe, err := os.OpenFile(d.output, os.O_RDWR, 0)
	program.Must(t, err)
	go func() { _, _ = io.Copy(&lineWriter{deliver: r.labelled(source.labels())}, pipe) }()
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := program.Try("", "kubectl", "logs", "--selector=collector="+name)
			t.Logf("%s said:\n%s", name, log)
		}
		d.kill()
		_ = pipe.Close()
	})
	d.start(true)
	return r
}

func (d *daemonSet) start(first bool) {
	cluster.Apply(d.t, fmt.Sprintf(collectorManifest, d.name, collectorImage, d.glob, first, d.output))
	var id string
	program.Eventually(d.t, 2*time.Minute, func() error {
		id = cluster.Kubectl(d.t, "get", "pods", "--selector=collector="+d.name, "--field-selector=status.phase=Running",
			"--output=jsonpath={.items[*].status.containerStatuses[0].containerID}")
		if id == "" {
			return fmt.Errorf("the DaemonSet %s has no running pod", d.name)
		}
		return nil
	})
	d.pid = cluster.ContainerPID(d.t, id)
}

// signal goes straight to the process. A pause that waited for a call to containerd would miss its moment.
func (d *daemonSet) signal(signal syscall.Signal) {
	program.Must(d.t, syscall.Kill(d.pid, signal))
}

func (d *daemonSet) pause()  { d.signal(syscall.SIGSTOP) }
func (d *daemonSet) resume() { d.signal(syscall.SIGCONT) }
func (d *daemonSet) kill()   { d.terminate() }

func (d *daemonSet) terminate() {
	cluster.Kubectl(d.t, "delete", "daemonset", d.name, "--cascade=foreground", "--ignore-not-found")
}
