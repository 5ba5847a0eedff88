package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

const loadImage = "localhost/loadgen:test"

var loadImageOnce sync.Once

// Load is a pod whose one container, main, runs bench/loadgen.
type Load struct {
	Name string
	// Namespace is default if empty.
	Namespace string
	// Node is the first if empty.
	Node string
	// Args are loadgen's, such as -rate=6 -for=30s.
	Args        []string
	Annotations map[string]string
	// StorageLimit is the container's limit of ephemeral-storage. It may be empty.
	StorageLimit string
	// Held makes it stay silent until Release.
	Held bool
}

// Loads returns count held pods that are alike.
func Loads(name string, count int, args ...string) []Load {
	loads := make([]Load, count)
	for i := range loads {
		loads[i] = Load{Name: name + "-" + strconv.Itoa(i), Args: args, Held: true}
	}
	return loads
}

func (l Load) node() string { return cmp.Or(l.Node, Node) }

func (l Load) namespace() string { return cmp.Or(l.Namespace, "default") }

func (l Load) control() string { return filepath.Join(Dir(), "load", l.Name) }

// StartLoads creates the pods and waits until each has its log file. They are deleted when the test ends.
func StartLoads(t program.T, loads ...Load) {
	t.Helper()
	loadImageOnce.Do(func() { program.Run(t, "load-image", loadImage, program.Build(t, "bench/loadgen")) })
	var manifest strings.Builder
	for _, load := range loads {
		program.Must(t, os.RemoveAll(load.control()))
		program.Must(t, os.MkdirAll(load.control(), 0o755))
		if !load.Held {
			Release(t, load)
		}
		command, err := json.Marshal(append([]string{"loadgen", "-control=/control"}, load.Args...))
		program.Must(t, err)
		annotations, err := json.Marshal(load.Annotations)
		program.Must(t, err)
		resources := "{}"
		if load.StorageLimit != "" {
			resources = "{limits: {ephemeral-storage: " + load.StorageLimit + "}}"
		}
		fmt.Fprintf(&manifest, `---
apiVersion: v1
kind: Pod
metadata: {name: %s, namespace: %s, annotations: %s}
spec:
  nodeName: %s
  hostNetwork: true
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  containers: [{name: main, image: %s, command: %s, resources: %s, volumeMounts: [{name: control, mountPath: /control}]}]
  volumes: [{name: control, hostPath: {path: %s}}]
`, load.Name, load.namespace(), annotations, load.node(), loadImage, command, resources, load.control())
	}
	Apply(t, manifest.String())
	t.Cleanup(func() { DeleteLoads(t, loads...) })
	for _, load := range loads {
		load.Dir(t)
	}
}

// DeleteLoads deletes the pods and waits until the API server has let go of them.
func DeleteLoads(t program.T, loads ...Load) {
	t.Helper()
	var manifest strings.Builder
	for _, load := range loads {
		fmt.Fprintf(&manifest, "---\napiVersion: v1\nkind: Pod\nmetadata: {name: %s, namespace: %s}\n", load.Name, load.namespace())
	}
	_, err := program.Try(manifest.String(), "kubectl", "delete", "--filename=-", "--ignore-not-found", "--timeout=3m")
	program.Must(t, err)
}

// Release lets held pods print.
func Release(t program.T, loads ...Load) {
	t.Helper()
	for _, load := range loads {
		program.Must(t, os.WriteFile(filepath.Join(load.control(), "start"), nil, 0o644))
	}
}

// Finish makes the pod stop printing, and returns Printed.
func (l Load) Finish(t program.T) int {
	t.Helper()
	program.Must(t, os.WriteFile(filepath.Join(l.control(), "stop"), nil, 0o644))
	return l.Printed(t)
}

// Printed waits until the pod has printed its last line, and returns how many there were.
func (l Load) Printed(t program.T) int {
	t.Helper()
	return lines.AwaitPrinted(t, l.control())
}

// Dir waits for the container's log directory to have a file, and returns it.
func (l Load) Dir(t program.T) (dir string) {
	t.Helper()
	program.Eventually(t, 3*time.Minute, func() error {
		files, _ := filepath.Glob(filepath.Join(Path(l.node(), PodLogs), l.namespace()+"_"+l.Name+"_*", "main", "*.log*"))
		if len(files) == 0 {
			return errors.New("pod " + l.Name + " has no log file")
		}
		dir = filepath.Dir(files[0])
		return nil
	})
	return dir
}

// Live returns the path of the live log file of the container's first run.
func (l Load) Live(t program.T) string {
	t.Helper()
	return filepath.Join(l.Dir(t), "0.log")
}
