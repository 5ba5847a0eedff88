// Package lock lets one agent at a time work on a log directory.
//
// An agent holds two locks, which the kernel frees when it dies:
//
//   - A claim: a file in the directory with a write lock on it. Only a process that can write there can make one.
//   - A flock on the directory, which works on a full disk too. Any reader can take it, so without a claim it only delays an agent.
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
	// deletionPause lets whoever has deleted the claim finish with the directory.
	deletionPause = renewInterval / 2
	// renewalWait is how long another agent gets to renew its claim.
	renewalWait = renewInterval * 3 / 2
	// flockWait is how long the flock must be held with no claim in sight before an agent goes on without it.
	flockWait = 3 * renewInterval
)

// Acquire waits for the lock, telling waiting why each time, and returns the function that releases it.
func Acquire(ctx context.Context, path string, log *slog.Logger, waiting func(error)) (release func(), err error) {
	c := &contender{path: path}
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

// IsClaimed reports whether an agent works on the directory. It changes nothing.
// Before it says no, it waits for as long as a claim that the kubelet has deleted takes to come back.
func IsClaimed(ctx context.Context, path string) bool {
	ctx, cancel := context.WithTimeout(ctx, renewalWait)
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
