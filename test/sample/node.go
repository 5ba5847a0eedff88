// Package sample is a node with made-up pods on the embedded runtime, and the page that reads it. It needs no cluster and no root.
package sample

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logapi"
	lognode "github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logapi/web"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

const archiveTTL = 24 * time.Hour

// Node reads its files as an agent does for the log API.
type Node struct {
	lognode.Node
	t          program.T
	runtime    *embedded.Runtime
	archiveDir string
	records    *records
}

// NewNode returns a node without pods.
func NewNode(t program.T) *Node {
	t.Helper()
	n := &Node{t: t, runtime: embedded.Start(t, embedded.Containerd), archiveDir: t.TempDir(), records: &records{pods: map[podinfo.Key]podinfo.Pod{}}}
	client, err := cri.New(cri.Options{Endpoint: n.runtime.Socket})
	program.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	settings := config.DefaultAgent()
	settings.PodLogsDir, settings.Archive.Dir, settings.Archive.TTL = n.runtime.PodLogs, n.archiveDir, units.Duration(archiveTTL)
	n.Node = lognode.New(settings, "node-a", n.records, client)
	return n
}

// Namespaces lists those that have pods.
func (n *Node) Namespaces(context.Context) (names []string, err error) {
	keys, err := n.records.Keys()
	for _, key := range keys {
		names = append(names, key.Namespace)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Serve serves the page of a source, which may be the node, until stop or the test's end. It returns the launch URL.
func (n *Node) Serve(t program.T, source logapi.Source, namespace string) (address string, stop func()) {
	t.Helper()
	server, err := web.Listen(0, web.Options{Source: source, Context: "demo", Namespace: namespace, Namespaces: n.Namespaces})
	program.Must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		program.Must(t, <-ended)
	})
	t.Cleanup(stop)
	return server.LaunchURL(nil), stop
}

// Line is a line that was written before the node was started.
type Line struct {
	Time   time.Time
	Stderr bool
	Text   string
}

// Pod describes a pod with one container.
type Pod struct {
	Namespace, Name string
	// Container is main if empty.
	Container string
	Owner     podinfo.Owner
	Labels    map[string]string
	History   []Line
}

// Container is the running container of a Pod.
type Container struct {
	*embedded.Container
	node *Node
	pod  podinfo.Pod
	path string
}

// Run starts a pod, whose log begins with its history.
func (n *Node) Run(pod Pod) *Container {
	n.t.Helper()
	uid, name := fmt.Sprintf("%08x", n.records.count()+1), cmp.Or(pod.Container, "main")
	path := filepath.Join(n.runtime.PodLogs, pod.Namespace+"_"+pod.Name+"_"+uid, name, "0.log")
	program.Must(n.t, os.MkdirAll(filepath.Dir(path), 0o755))
	program.Must(n.t, os.WriteFile(path, asRecords(pod.History), 0o640))

	started := time.Now()
	if len(pod.History) > 0 {
		started = pod.History[0].Time
	}
	record := podinfo.Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: uid, Created: started, Labels: pod.Labels, DefaultContainer: name,
		Containers: []podinfo.Container{{Name: name, MayRun: true, Runs: []podinfo.Run{{Started: started}}}},
	}
	if pod.Owner.Name != "" {
		record.Owners = []podinfo.Owner{pod.Owner}
	}
	container := n.runtime.Run(embedded.Spec{Namespace: pod.Namespace, Pod: pod.Name, UID: uid, Name: name})
	n.records.put(record)
	return &Container{Container: container, node: n, pod: record, path: path}
}

func asRecords(history []Line) (records []byte) {
	const maxRecord = 16 << 10
	for _, line := range history {
		stamp, stream, text := line.Time.UTC().Format(time.RFC3339Nano), "stdout", line.Text
		if line.Stderr {
			stream = "stderr"
		}
		for ; len(text) > maxRecord; text = text[maxRecord:] {
			records = fmt.Appendf(records, "%s %s P %s\n", stamp, stream, text[:maxRecord])
		}
		records = fmt.Appendf(records, "%s %s F %s\n", stamp, stream, text)
	}
	return records
}

// Println writes a line now.
func (c *Container) Println(text string) { c.Write("stdout", []byte(text+"\n")) }

// End ends the container for good, and records that it did so at that time.
func (c *Container) End(code int, reason string, at time.Time) {
	c.Exit(code)
	old := c.pod.Containers[0]
	run := podinfo.Run{Started: old.Runs[0].Started, Finished: at, ExitCode: &code, Reason: reason}
	c.pod.Containers = []podinfo.Container{{Name: old.Name, Runs: []podinfo.Run{run}}}
	c.node.records.put(c.pod)
}

// Backdate sets the time of the log's last write, which Run leaves at the present.
func (c *Container) Backdate(at time.Time) { program.Must(c.node.t, os.Chtimes(c.path, at, at)) }

// Delete records that the pod was deleted at that time. Its logs stay.
func (c *Container) Delete(at time.Time) {
	c.pod.Deleted = at
	c.node.records.put(c.pod)
}

// records stand in for what an agent learns from the API server.
type records struct {
	mu   sync.Mutex
	pods map[podinfo.Key]podinfo.Pod
}

func (r *records) put(pod podinfo.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pods[pod.Key()] = pod
}

func (r *records) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.pods)
}

func (r *records) Keys() ([]podinfo.Key, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.pods)), nil
}

func (r *records) Load(key podinfo.Key) (podinfo.Pod, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pod, found := r.pods[key]
	if !found {
		return pod, fs.ErrNotExist
	}
	return pod, nil
}
