package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"
)

var errUntrusted = errors.New("the socket's other end is neither root nor this user")

// localAddress is an abstract socket, which needs no writable file and is seen only in the agent's network namespace.
func localAddress(purpose, dir string) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("@sweepd-%s-%x", purpose, sha256.Sum256([]byte(filepath.Clean(dir))))}
}

// serveLocally answers the commands that run beside the agent, one at a time, until ctx ends. They can do without an answer.
func serveLocally(ctx context.Context, address *net.UnixAddr, log *slog.Logger, answer func(caller io.ReadWriter) error) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		listener, err := net.ListenUnix("unix", address)
		if err != nil {
			log.Debug("cannot answer sweepd's commands", "err", err) // An agent that only observes may be answering.
			return
		}
		defer listener.Close()
		defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
		for {
			caller, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			if err := converse(caller, answer); err != nil {
				log.Debug("could not answer a command", "err", err)
			}
		}
	}, 10*time.Second)
}

func askLocally(address *net.UnixAddr, ask func(agent io.ReadWriter) error) error {
	connection, err := net.DialUnix("unix", nil, address)
	if err != nil {
		return err
	}
	return converse(connection, ask)
}

// converse closes the connection.
func converse(connection *net.UnixConn, talk func(io.ReadWriter) error) error {
	defer connection.Close()
	if !isTrusted(connection) {
		return errUntrusted
	}
	if err := connection.SetDeadline(time.Now().Add(askTimeout)); err != nil {
		return err
	}
	return talk(connection)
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
