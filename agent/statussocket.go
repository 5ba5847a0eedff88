package agent

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	lognode "github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator"
)

// statusAddress is an abstract socket, which needs no writable file and is seen only in the agent's network namespace.
func statusAddress(logsDir string) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("@sweepd-status-%x", sha256.Sum256([]byte(filepath.Clean(logsDir))))}
}

// serveStatus tells `sweepd status` what only the agent knows: each container's readers, its present limit, and whether it is loud.
func (s *service) serveStatus(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		listener, err := net.ListenUnix("unix", statusAddress(s.logsDir))
		if err != nil {
			s.log.Debug("cannot answer sweepd status", "err", err) // An agent that only observes may be answering.
			return
		}
		defer listener.Close()
		defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
		for {
			caller, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			if isTrusted(caller) {
				_ = caller.SetDeadline(time.Now().Add(askTimeout))
				_ = json.NewEncoder(caller).Encode(s.rotator.Load().Status().Containers) // The caller can do without.
			}
			_ = caller.Close()
		}
	}, 10*time.Second)
}

// AskAgent returns what the agent of that podLogsDir says of its containers, or nil if none answers.
func AskAgent(logsDir string) map[logdir.Container]lognode.Watched {
	connection, err := net.DialUnix("unix", nil, statusAddress(logsDir))
	if err != nil {
		return nil
	}
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(askTimeout))
	var containers []rotator.ContainerStatus
	if !isTrusted(connection) || json.NewDecoder(connection).Decode(&containers) != nil {
		return nil
	}
	return watched(containers)
}

// isTrusted reports whether the other end is root or this user. An abstract socket has no permissions of its own.
func isTrusted(connection *net.UnixConn) (trusted bool) {
	if raw, err := connection.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
			trusted = err == nil && (peer.Uid == 0 || int(peer.Uid) == os.Geteuid())
		})
	}
	return trusted
}
