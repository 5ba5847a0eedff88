// Package conformance is what sweepd relies on in a container runtime, as one
// suite. It runs against real containerd and against the embedded runtime,
// with its own log writers and with the real conmon.
package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/program"
)

// Runtime is the runtime under test.
type Runtime struct {
	Socket string
	// Name is the name that it gives itself.
	Name string
	// Image has sh.
	Image string
	// The rest says how it differs from containerd.
	replacesOnReopen, refusesReopen bool
	// writesAtOnce is for a runtime that logs whatever it has read, and does not wait for the end of the line.
	writesAtOnce bool
}

// subject is one container in a sandbox of its own.
type subject struct {
	*cri.Client
	t                 *testing.T
	raw               runtimeapi.RuntimeServiceClient
	id, sandbox, path string
	pod               cri.Pod
}

func (r Runtime) create(t *testing.T, logPath, script string) subject {
	client, err := cri.New(cri.Options{Endpoint: "unix://" + r.Socket})
	program.Must(t, err)
	connection, err := grpc.NewClient("unix://"+r.Socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	program.Must(t, err)
	t.Cleanup(func() { program.Must(t, errors.Join(client.Close(), connection.Close())) })

	pod := cri.Pod{Namespace: "conformance", Name: "pod", UID: fmt.Sprint(time.Now().UnixNano())}
	labels := map[string]string{"io.kubernetes.pod.namespace": pod.Namespace, "io.kubernetes.pod.name": pod.Name, "io.kubernetes.pod.uid": pod.UID}
	namespaces := &runtimeapi.NamespaceOption{Network: runtimeapi.NamespaceMode_NODE, Pid: runtimeapi.NamespaceMode_CONTAINER}
	config := &runtimeapi.PodSandboxConfig{
		Metadata:     &runtimeapi.PodSandboxMetadata{Namespace: pod.Namespace, Name: pod.Name, Uid: pod.UID},
		LogDirectory: t.TempDir(), Labels: labels, Annotations: map[string]string{"sweepd.io/log-max-size": "1Mi"},
		Linux: &runtimeapi.LinuxPodSandboxConfig{SecurityContext: &runtimeapi.LinuxSandboxSecurityContext{NamespaceOptions: namespaces}},
	}
	raw := runtimeapi.NewRuntimeServiceClient(connection)
	sandbox, err := raw.RunPodSandbox(t.Context(), &runtimeapi.RunPodSandboxRequest{Config: config})
	program.Must(t, err)
	container, err := raw.CreateContainer(t.Context(), &runtimeapi.CreateContainerRequest{
		PodSandboxId: sandbox.GetPodSandboxId(), SandboxConfig: config,
		Config: &runtimeapi.ContainerConfig{
			Metadata: &runtimeapi.ContainerMetadata{Name: "main", Attempt: 2}, Image: &runtimeapi.ImageSpec{Image: r.Image},
			Command: []string{"sh", "-c", script}, Labels: labels, LogPath: logPath,
			Linux: &runtimeapi.LinuxContainerConfig{SecurityContext: &runtimeapi.LinuxContainerSecurityContext{NamespaceOptions: namespaces}},
		},
	})
	program.Must(t, err)
	s := subject{client, t, raw, container.GetContainerId(), sandbox.GetPodSandboxId(), filepath.Join(config.GetLogDirectory(), logPath), pod}
	t.Cleanup(func() { _ = client.RemoveSandbox(context.Background(), s.sandbox) }) // The test may have removed it.
	return s
}

func (s subject) start() subject {
	_, err := s.raw.StartContainer(s.t.Context(), &runtimeapi.StartContainerRequest{ContainerId: s.id})
	program.Must(s.t, err)
	return s
}

func (s subject) await(state cri.State) (status cri.Status) {
	s.t.Helper()
	program.Eventually(s.t, time.Minute, func() (err error) {
		if status, err = s.ContainerStatus(s.t.Context(), s.id); err == nil && status.State != state {
			err = fmt.Errorf("the container is %s, want %s", status.State, state)
		}
		return err
	})
	return status
}

func (s subject) awaitContent(path, pattern string) {
	s.t.Helper()
	program.Eventually(s.t, time.Minute, func() error {
		content, err := os.ReadFile(path)
		if err == nil && !regexp.MustCompile(pattern).Match(content) {
			err = fmt.Errorf("%s does not match %.200s:\n%.500s", path, pattern, content)
		}
		return err
	})
}

// wantRefusal fails unless err is the runtime's own, definite answer.
func (s subject) wantRefusal(err error) {
	s.t.Helper()
	if err == nil || errors.Is(err, cri.ErrNoAnswer) || errors.Is(err, cri.ErrNotFound) {
		s.t.Errorf("got %v, want a plain refusal", err)
	}
}

const stamp = `\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+(Z|[+-]\d\d:\d\d)`

// Run runs the suite.
func (r Runtime) Run(t *testing.T) {
	t.Run("a container's life shows in listings and its status", r.lifecycle)
	t.Run("it gives its name", func(t *testing.T) {
		version, err := r.create(t, "", "true").raw.Version(t.Context(), &runtimeapi.VersionRequest{})
		if err != nil || version.GetRuntimeName() != r.Name {
			t.Errorf("the version is %v, %v, want the name %s", version, err, r.Name)
		}
	})
	t.Run("a writable layer does not count as an image", r.storage)
	t.Run("output becomes records", r.records)
	t.Run("a container may have no log", func(t *testing.T) {
		if status := r.create(t, "", "sleep 100").start().await(cri.Running); status.LogPath != "" {
			t.Errorf("the log path is %q", status.LogPath)
		}
	})
	if r.refusesReopen {
		t.Run("reopening is refused and the log is a symlink", func(t *testing.T) {
			s := r.create(t, "2.log", "sleep 100").start()
			s.wantRefusal(s.ReopenLog(t.Context(), s.id))
			_, err := os.Readlink(s.path)
			program.Must(t, err)
		})
		return
	}
	t.Run("a renamed log is written until it is reopened", r.reopen)
	t.Run("a reopen over an existing log keeps or destroys it", func(t *testing.T) {
		s := r.create(t, "2.log", "echo early; sleep 100").start()
		s.awaitContent(s.path, "early")
		program.Must(t, s.ReopenLog(t.Context(), s.id))
		content, err := os.ReadFile(s.path)
		if kept := strings.Contains(string(content), "early"); err != nil || kept == r.replacesOnReopen {
			t.Errorf("kept = %t, error = %v", kept, err)
		}
	})
	if r.replacesOnReopen {
		t.Run("a reopen that cannot create its file ends the container", func(t *testing.T) {
			s := r.create(t, "2.log", "while echo tick; do sleep 0.05; done").start()
			s.awaitContent(s.path, "tick")
			program.Must(t, os.Mkdir(s.path+".tmp", 0o755))
			_ = s.ReopenLog(t.Context(), s.id) // A tick may pass for the new file.
			s.await(cri.Exited)
		})
	}
}

func (r Runtime) lifecycle(t *testing.T) {
	s := r.create(t, "2.log", "echo bye; exit 3")
	if status := s.await(cri.Created); status.LogPath != s.path {
		t.Errorf("the log path is %q, want %q", status.LogPath, s.path)
	}
	s.wantRefusal(s.ReopenLog(t.Context(), s.id))
	if status := s.start().await(cri.Exited); status.ExitCode != 3 || status.Reason != "Error" || status.FinishedAt.IsZero() {
		t.Errorf("the status is %+v, want exit code 3 with reason Error and a time", status)
	}
	s.wantRefusal(s.ReopenLog(t.Context(), s.id))

	r.create(t, "", "true") // The filter must leave this pod out.
	containers, err := s.Containers(t.Context(), cri.Filter{PodUID: s.pod.UID})
	if err != nil || len(containers) != 1 {
		t.Fatalf("listed %+v, %v", containers, err)
	}
	want := cri.Container{ID: s.id, SandboxID: s.sandbox, Pod: s.pod, Name: "main", Attempt: 2, State: cri.Exited, CreatedAt: containers[0].CreatedAt}
	if containers[0] != want || want.CreatedAt.IsZero() {
		t.Errorf("listed %+v, want %+v", containers[0], want)
	}
	sandboxes, err := s.Sandboxes(t.Context(), cri.Filter{PodUID: s.pod.UID})
	if err != nil || len(sandboxes) != 1 || !sandboxes[0].Ready || sandboxes[0].Pod != s.pod || sandboxes[0].Annotations["sweepd.io/log-max-size"] != "1Mi" {
		t.Errorf("listed %+v, %v", sandboxes, err)
	}

	program.Must(t, s.RemoveContainer(t.Context(), s.id))
	_, statusErr := s.ContainerStatus(t.Context(), s.id)
	if reopenErr := s.ReopenLog(t.Context(), s.id); !errors.Is(statusErr, cri.ErrNotFound) || !errors.Is(reopenErr, cri.ErrNotFound) {
		t.Errorf("after removal the status gives %v and a reopen %v, want not found", statusErr, reopenErr)
	}
	program.Must(t, s.RemoveSandbox(t.Context(), s.sandbox))
	if sandboxes, err := s.Sandboxes(t.Context(), cri.Filter{PodUID: s.pod.UID}); err != nil || len(sandboxes) > 0 {
		t.Errorf("after removal there are %+v, %v", sandboxes, err)
	}
	s.awaitContent(s.path, "bye") // Removal leaves the logs.
}

func (r Runtime) storage(t *testing.T) {
	// slack covers the mount points in the layers of a sandbox and a container.
	const slack = 48 << 10
	script := "sleep 100"
	if r.Image != "" { // Without one, the container has the machine's own root.
		script = "head -c 1000000 /dev/zero >/layer; sleep 100"
	}
	// await waits for the runtime's next count of its layers.
	await := func(s subject, done func(cri.Storage) bool) (storage cri.Storage) {
		program.Eventually(t, time.Minute, func() (err error) {
			if storage, err = s.Storage(t.Context()); err == nil && !done(storage) {
				err = fmt.Errorf("the storage is %+v", storage)
			}
			return err
		})
		return storage
	}
	before := await(r.create(t, "", "true"), func(s cri.Storage) bool { return s.ImageBytes > 0 && s.WritableBytes > 0 })
	await(r.create(t, "", script).start(), func(s cri.Storage) bool {
		return s.WritableBytes > before.WritableBytes+slack && s.ImageBytes < before.ImageBytes+slack
	})
	for _, dir := range []string{before.ImageDir, before.WritableDir} {
		_, err := os.Stat(dir)
		program.Must(t, err)
	}
}

func (r Runtime) records(t *testing.T) {
	s := r.create(t, "2.log", `echo out; echo; echo err >&2; printf '%020000d\n' 7; sleep 100`).start()
	s.awaitContent(s.path, `(?m)^`+stamp+` stderr F err$`)
	end := ` stdout F 0+7$`
	if r.writesAtOnce { // The shell writes the newline by itself, so it may come alone.
		end = `(` + end + `| stdout P 0+7\n` + stamp + ` stdout F $)`
	}
	s.awaitContent(s.path, `(?ms)^`+stamp+` stdout F out$.*^`+stamp+` stdout F $.*^`+stamp+` stdout P 0+$.*^`+stamp+end)
	if !r.writesAtOnce {
		s.awaitContent(s.path, ` P `+strings.Repeat("0", 16<<10)+"\n")
	}
}

func (r Runtime) reopen(t *testing.T) {
	s := r.create(t, "2.log", `while true; do printf 'end\nstart-'; sleep 0.05; done`).start()
	if r.writesAtOnce {
		s.awaitContent(s.path, "P start-\n.* F end")
	} else {
		s.awaitContent(s.path, "start-end")
	}
	dir, err := logdir.Root{Path: filepath.Dir(s.path)}.Open(".")
	program.Must(t, err)
	defer dir.Close()
	rotated, err := dir.Rotate("2.log", time.Now())
	program.Must(t, err)
	before, err := dir.Stat(rotated)
	program.Must(t, err)
	program.Eventually(t, time.Minute, func() error {
		if now, err := dir.Stat(rotated); err != nil || now.Size == before.Size {
			return errors.Join(err, errors.New("the renamed file does not grow"))
		}
		return nil
	})
	if holders, err := dir.Holders(rotated); holders != logdir.Writers || err != nil {
		t.Errorf("before the reopen its holders are %v, %v", holders, err)
	}

	program.Must(t, s.ReopenLog(t.Context(), s.id))
	if _, err := dir.Stat("2.log"); err != nil {
		t.Errorf("the new file must exist on return: %v", err)
	}
	program.Eventually(t, time.Minute, func() error {
		if holders, err := dir.Holders(rotated); holders != logdir.Nobody {
			return errors.Join(err, errors.New("the old file is still open"))
		}
		return nil
	})
	s.awaitContent(dir.Path(rotated), ` stdout P start-\n$`)
	s.awaitContent(s.path, `^`+stamp+` stdout F end\n`)
}
