package cri

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

func clientOf(t *testing.T, sockets ...string) *Client {
	client, err := newClient(sockets, nil)
	program.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// runtimeWith starts a runtime that has one container in each of the pods.
func runtimeWith(t *testing.T, pods ...string) *embedded.Runtime {
	runtime := embedded.Start(t, embedded.Containerd)
	for _, pod := range pods {
		runtime.Run(embedded.Spec{Pod: pod})
	}
	return runtime
}

// serveWithoutCRI is like the containerd of Docker's package.
func serveWithoutCRI(t *testing.T) (socket string) {
	dir, err := os.MkdirTemp("", "cri") // A test's own folder has a name too long for a socket.
	program.Must(t, err)
	socket = filepath.Join(dir, "docker.sock")
	listener, err := net.Listen("unix", socket)
	program.Must(t, err)
	server := grpc.NewServer()
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		_ = os.RemoveAll(dir)
	})
	return socket
}

// awaitPods waits for a listing with exactly those pods' containers.
func awaitPods(t *testing.T, client *Client, want string) {
	t.Helper()
	program.Eventually(t, 30*time.Second, func() error {
		containers, err := client.Containers(t.Context(), Filter{})
		var pods []string
		for _, container := range containers {
			pods = append(pods, container.Pod.Name)
		}
		if got := strings.Join(pods, " "); err == nil && got != want {
			return fmt.Errorf("the runtime has the pods %q, want %q", got, want)
		}
		return err
	})
}

// awaitFailure waits until the client has dialled, and failed with that text. No call may succeed meanwhile.
func awaitFailure(t *testing.T, client *Client, text string) {
	t.Helper()
	program.Eventually(t, 30*time.Second, func() error {
		containers, err := client.Containers(t.Context(), Filter{})
		if !errors.Is(err, ErrNoAnswer) {
			t.Fatalf("another runtime has answered: %v, %v", containers, err)
		}
		if !strings.Contains(err.Error(), text) {
			return err
		}
		return nil
	})
}

func TestTheClientKeepsToItsRuntimeThroughARestart(t *testing.T) {
	for name, pods := range map[string]string{"with a pod": "web", "with none": ""} {
		t.Run(name, func(t *testing.T) {
			own := runtimeWith(t, strings.Fields(pods)...)
			client := clientOf(t, own.Socket, runtimeWith(t, "other").Socket, serveWithoutCRI(t))
			awaitPods(t, client, pods)
			own.Halt()
			awaitFailure(t, client, "no socket at "+own.Socket+":")
			own.Serve()
			awaitPods(t, client, pods)
		})
	}
}

func TestARuntimeThatIsInstalledLaterIsNotTakenAfterARestart(t *testing.T) {
	later, own := runtimeWith(t, "other"), runtimeWith(t, "web")
	later.Halt()
	client := clientOf(t, later.Socket, own.Socket)
	awaitPods(t, client, "web")
	later.Serve()
	own.Halt()
	awaitFailure(t, client, "no socket at "+own.Socket+":")
	own.Serve()
	awaitPods(t, client, "web")
}

func TestAClientThatStartsWhileItsRuntimeIsStoppedFindsIt(t *testing.T) {
	t.Run("beside one without CRI", func(t *testing.T) {
		own, docker := runtimeWith(t, "web"), serveWithoutCRI(t)
		own.Halt()
		client := clientOf(t, own.Socket, docker)
		awaitFailure(t, client, docker+" does not serve CRI")
		own.Serve()
		awaitPods(t, client, "web")
	})
	t.Run("beside one that no kubelet uses", func(t *testing.T) {
		own := runtimeWith(t, "web")
		own.Halt()
		client := clientOf(t, own.Socket, runtimeWith(t).Socket)
		awaitPods(t, client, "")
		own.Serve()
		awaitPods(t, client, "web")
	})
}

func TestASocketWithoutCRIIsPassedOver(t *testing.T) {
	awaitPods(t, clientOf(t, serveWithoutCRI(t), runtimeWith(t, "web").Socket), "web")
}
