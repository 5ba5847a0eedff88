package lock

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/internal/pause"
)

// lock is what the working agent holds.
type lock struct {
	dir     *os.File
	flocked bool
	// claim is nil while none can be made.
	claim *claim
}

func (l *lock) tryFlock() error {
	err := unix.Flock(int(l.dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if l.flocked = err == nil; err == nil || errors.Is(err, unix.EWOULDBLOCK) {
		return nil
	}
	return &fs.PathError{Op: "lock", Path: l.dir.Name(), Err: err}
}

// hold keeps the claim in place, and takes the flock as soon as it is free, until the function that it returns is called.
func (l *lock) hold(log *slog.Logger) (release func()) {
	ctx, stop := context.WithCancel(context.Background())
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for wait := l.checkInterval(); pause.For(ctx, wait); {
			if !l.flocked && l.tryFlock() == nil && l.flocked {
				log.Info("took the flock on podLogsDir, which is free again")
			}
			l.renewClaim()
			wait = l.checkInterval()
			if l.flocked && l.claim != nil && l.claim.awaitChange(ctx) {
				wait = deletionPause
			}
		}
	})
	return sync.OnceFunc(func() {
		stop()
		renewing.Wait()
		l.release()
	})
}

// checkInterval is short without the flock, since the claim is then all that keeps another agent out.
func (l *lock) checkInterval() time.Duration {
	if l.flocked {
		return renewInterval
	}
	return retryInterval
}

func (l *lock) renewClaim() {
	if l.claim != nil && !l.claim.deleted() {
		return
	}
	// The old one stays locked until there is a new one, since a waiting agent may hold it open.
	if renewed, err := newClaim(l.dir.Name()); err == nil {
		l.claim.withdraw()
		l.claim = renewed
	}
}

// release frees the flock first, so that a waiting agent finds it free once the claim is gone.
func (l *lock) release() {
	_ = l.dir.Close()
	l.claim.withdraw()
}
