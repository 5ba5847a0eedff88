// Package embedded is a CRI runtime for tests, benchmarks and the demo: a real
// gRPC server on a Unix socket that runs real processes, without isolation, and
// writes their output as CRI records. test/conformance holds it to containerd.
package embedded

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/sweepd/sweepd/test/program"
)

// Flavour is whose way of reopening a log the runtime has.
type Flavour string

const (
	// Containerd appends to whatever is at the path, and finishes the old file after it has answered.
	Containerd Flavour = "containerd"
	// CRIO replaces whatever is at the path, by way of N.log.tmp. The container dies if that cannot be done.
	CRIO Flavour = "cri-o"
	// Conmon is what CRIO imitates: the real conmon, which must be installed, driven as CRI-O drives it.
	Conmon Flavour = "conmon"
	// ConmonRS is CRI-O with its other log writer, which truncates whatever is at the path.
	ConmonRS Flavour = "conmon-rs"
	// Dockerd refuses, and its N.log is a symlink.
	Dockerd Flavour = "cri-dockerd"
)

// runtimeName is what the Version call answers.
func (f Flavour) runtimeName() string {
	switch f {
	case Dockerd:
		return "docker"
	case Conmon, ConmonRS:
		return string(CRIO)
	}
	return string(f)
}

// reopenHook stands between a ReopenContainerLog call and its effect, to stage a fault.
type reopenHook func(ctx context.Context, id string, reopen func() error) error

// statusHook runs before a ContainerStatus call is answered. It may block, and its error becomes the answer.
type statusHook func(ctx context.Context, id string) error

// Runtime is a running embedded runtime.
type Runtime struct {
	Socket string
	// PodLogs is the podLogsDir of the pods that Run makes.
	PodLogs string

	t           program.T
	flavour     Flavour
	private     string
	hook        atomic.Pointer[reopenHook]
	onStatus    atomic.Pointer[statusHook]
	unusedImage atomic.Uint64
	server      *grpc.Server
	listener    net.Listener
	closing     sync.WaitGroup

	mu         sync.Mutex
	lastID     int
	sandboxes  map[string]*runtimeapi.PodSandbox
	containers map[string]*Container
}

// Start starts a runtime in a temporary folder. It ends with the test, and its processes with it.
func Start(t program.T, flavour Flavour) *Runtime {
	t.Helper()
	// A test's own folder has a name too long for a socket.
	private, err := os.MkdirTemp("", "cri")
	program.Must(t, err)
	r := &Runtime{
		Socket: filepath.Join(private, "cri.sock"), PodLogs: filepath.Join(t.TempDir(), "pods"),
		t: t, flavour: flavour, private: private,
		sandboxes: map[string]*runtimeapi.PodSandbox{}, containers: map[string]*Container{},
	}
	program.Must(t, os.Mkdir(r.PodLogs, 0o755))
	r.Serve()
	t.Cleanup(func() {
		r.Halt()
		for _, c := range r.all() {
			c.Stop()
		}
		r.closing.Wait()
		_ = os.RemoveAll(private)
	})
	return r
}

// Halt ends the server as a crash would. The containers run on.
func (r *Runtime) Halt() {
	if r.server != nil {
		r.server.Stop()
		_ = r.listener.Close()
		r.server = nil
	}
}

// Serve starts the server again after Halt.
func (r *Runtime) Serve() {
	r.t.Helper()
	if r.flavour == Containerd {
		for _, c := range r.all() {
			_ = c.Reopen() // containerd attaches to its running containers anew.
		}
	}
	r.listen()
}

// Drain drops all connections and waits until no call is left, with no effect on the containers.
func (r *Runtime) Drain() {
	r.t.Helper()
	r.Halt()
	r.listen()
}

func (r *Runtime) listen() {
	listener, err := net.Listen("unix", r.Socket)
	program.Must(r.t, err)
	// Stop closes only a listener that Serve has got to.
	r.listener = listener
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	runtimeapi.RegisterRuntimeServiceServer(server, service{Runtime: r})
	runtimeapi.RegisterImageServiceServer(server, imageService{Runtime: r})
	r.closing.Go(func() { _ = server.Serve(listener) })
	r.server = server
}

// OnReopen sets the hook, or removes it if that is nil.
func (r *Runtime) OnReopen(hook reopenHook) { r.hook.Store(&hook) }

// OnStatus sets the hook, or removes it if that is nil.
func (r *Runtime) OnStatus(hook statusHook) { r.onStatus.Store(&hook) }

func (r *Runtime) all() []*Container {
	r.mu.Lock()
	defer r.mu.Unlock()
	containers := make([]*Container, 0, len(r.containers))
	for _, c := range r.containers {
		containers = append(containers, c)
	}
	return containers
}

// newID is called with the lock held.
func (r *Runtime) newID() string {
	r.lastID++
	return fmt.Sprintf("%064x", r.lastID)
}

// Spec describes a container of a pod in the default namespace.
type Spec struct {
	Pod string
	// UID defaults to one made from the pod's name, Name to main, and Namespace to default.
	UID, Name, Namespace string
	Attempt              int
	Annotations          map[string]string
	// Command may be empty, for a container whose output the test writes.
	Command []string
	// LogPath replaces the kubelet's choice, CONTAINER/N.log in the pod's directory.
	LogPath *string
}

// Run makes a container as the kubelet would, and starts it.
func (r *Runtime) Run(spec Spec) *Container {
	r.t.Helper()
	if spec.UID == "" {
		spec.UID = "uid-" + spec.Pod
	}
	if spec.Name == "" {
		spec.Name = "main"
	}
	if spec.Namespace == "" {
		spec.Namespace = "default"
	}
	labels := map[string]string{
		"io.kubernetes.pod.namespace": spec.Namespace, "io.kubernetes.pod.name": spec.Pod, "io.kubernetes.pod.uid": spec.UID,
	}
	path := filepath.Join(r.PodLogs, spec.Namespace+"_"+spec.Pod+"_"+spec.UID, spec.Name, strconv.Itoa(spec.Attempt)+".log")
	if spec.LogPath != nil {
		path = *spec.LogPath
	}
	if path != "" {
		program.Must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	}
	sandbox := r.sandboxOf(spec.UID)
	if sandbox == "" {
		sandbox = r.addSandbox(&runtimeapi.PodSandboxConfig{
			Metadata: &runtimeapi.PodSandboxMetadata{Namespace: spec.Namespace, Name: spec.Pod, Uid: spec.UID},
			Labels:   labels, Annotations: spec.Annotations,
		})
	}
	c := r.addContainer(sandbox, path, &runtimeapi.ContainerConfig{
		Metadata: &runtimeapi.ContainerMetadata{Name: spec.Name, Attempt: uint32(spec.Attempt)}, Labels: labels, Command: spec.Command,
	})
	program.Must(r.t, c.start())
	return c
}

func (r *Runtime) sandboxOf(uid string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, sandbox := range r.sandboxes {
		if sandbox.GetMetadata().GetUid() == uid {
			return id
		}
	}
	return ""
}

// DeletePod removes a container's pod as the kubelet would: its containers, its sandbox and its logs.
func (r *Runtime) DeletePod(c *Container) {
	r.t.Helper()
	r.removeSandbox(c.SandboxID)
	program.Eventually(r.t, time.Minute, func() error { return os.RemoveAll(filepath.Dir(filepath.Dir(c.Path))) })
}
