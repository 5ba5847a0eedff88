package cri

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// knownSockets are tried in order. A distribution's own runtime comes first,
// since its host may also run a containerd that Kubernetes does not use.
var knownSockets = []string{
	"/run/k3s/containerd/containerd.sock",
	"/run/k0s/containerd.sock",
	"/var/snap/microk8s/common/run/containerd.sock",
	"/run/crio/crio.sock",
	"/var/run/crio/crio.sock",
	"/run/containerd/containerd.sock",
}

// dialer finds the socket of the kubelet's runtime. A socket vanishes while its runtime is stopped, so the
// candidates only ever shrink: to the earlier ones once a runtime has answered, and to that one once it has containers.
type dialer struct {
	mu         sync.Mutex
	candidates []string
	// connection is the last one made, and leads to the last candidate.
	connection net.Conn
}

func (d *dialer) dial(ctx context.Context, _ string) (net.Conn, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.candidates) > 1 {
		found, err := firstRuntime(ctx, d.candidates)
		if err != nil {
			return nil, err
		}
		d.candidates = d.candidates[:found+1]
	}
	connection, err := new(net.Dialer).DialContext(ctx, "unix", d.candidates[len(d.candidates)-1])
	if errors.Is(err, os.ErrNotExist) {
		return nil, noSocketError(d.candidates)
	}
	d.connection = connection
	return connection, err
}

// review takes in whether the connected runtime has containers. One without may be a stand-in,
// found while the kubelet's was stopped, so it is left as soon as an earlier candidate answers.
func (d *dialer) review(ctx context.Context, hasContainers bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	last := len(d.candidates) - 1
	if hasContainers {
		d.candidates = d.candidates[last:]
		return
	}
	if _, err := firstRuntime(ctx, d.candidates[:last]); err == nil && d.connection != nil {
		_ = d.connection.Close() // gRPC dials again.
	}
}

// firstRuntime returns the index of the first socket that serves CRI. It stops at one that exists
// and does not answer: while one runtime restarts, another must not be mistaken for it.
func firstRuntime(ctx context.Context, sockets []string) (int, error) {
	failure := noSocketError(sockets)
	for i, socket := range sockets {
		if _, err := os.Stat(socket); errors.Is(err, os.ErrNotExist) {
			continue
		}
		switch answer := status.Convert(askVersion(ctx, socket)); answer.Code() {
		case codes.OK:
			return i, nil
		case codes.Unimplemented: // Such as Docker's containerd.
			failure = fmt.Errorf("%s does not serve CRI v1, and no other usual socket does: check containerRuntimeEndpoint", socket)
		default:
			return 0, fmt.Errorf("%s: %s", socket, answer.Message())
		}
	}
	return 0, failure
}

func askVersion(ctx context.Context, socket string) error {
	connection, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer connection.Close()
	_, err = runtimeapi.NewRuntimeServiceClient(connection).Version(ctx, &runtimeapi.VersionRequest{})
	return err
}

func noSocketError(sockets []string) error {
	return fmt.Errorf("no socket at %s: check containerRuntimeEndpoint", strings.Join(sockets, ", "))
}
