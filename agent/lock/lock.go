// Package lock owns the rule that one agent at a time works on a log
// directory, and that nothing but an agent can hold one off.
//
// Three things serve it:
//
//   - A claim: a file in the directory with a write lock on it. Only a process that can write there can make one.
//   - A flock on the directory. Agents from before claims know nothing else, so it is taken whenever it is free.
//   - A probe, since any reader can take that flock too. It tells whether such an older agent is at work.
//
// None needs a capability or a shared PID namespace, and the kernel frees both locks when their holder dies.
package lock

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/sweepd/sweepd/internal/pause"
)

// ErrHeld means that another agent works on the directory, or may.
var ErrHeld = errors.New("another agent holds the lock on podLogsDir")

const (
	// retryInterval is the longest gap in an upgrade's handover.
	retryInterval = 20 * time.Millisecond
	// renewInterval is the longest until a claim is back after the kubelet has deleted it, as it does all that it does not know.
	renewInterval = time.Second
	// renewalWait is ample for an agent without the flock, which renews its claim every retryInterval.
	renewalWait = 500 * time.Millisecond
)

// Acquire waits for the lock, telling waiting why each time, and returns the function that releases it.
func Acquire(ctx context.Context, path string, log *slog.Logger, waiting func(error)) (release func(), err error) {
	c := &contender{path: path, holder: newHolderProbe(path)}
	defer c.forgetRival()
	for {
		l, err := c.try(ctx)
		if err == nil {
			if !l.flocked {
				log.Warn("a process that is no agent holds a flock on podLogsDir; going on without it", "dir", path)
			}
			return l.hold(log), nil
		}
		waiting(err)
		// With jitter, so that two agents that both stepped back do not meet again.
		if !pause.For(ctx, retryInterval/2+rand.N(retryInterval/2)) {
			return nil, ctx.Err()
		}
	}
}

// IsClaimed reports whether an agent works on the directory. It changes nothing, and does not see an agent from before claims.
// Before it says no, it waits for as long as a claim that the kubelet has deleted takes to come back.
func IsClaimed(ctx context.Context, path string) bool {
	ctx, cancel := context.WithTimeout(ctx, renewInterval*3/2)
	defer cancel()
	for {
		if live := findLiveClaim(path, nil); live != nil {
			_ = live.Close()
			return true
		}
		if !pause.For(ctx, renewInterval/10) {
			return false
		}
	}
}
