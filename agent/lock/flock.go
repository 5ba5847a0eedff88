package lock

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"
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
	deletions := make(chan os.Signal, 1)
	signal.Notify(deletions, unix.SIGIO)
	renewing.Go(func() {
		defer signal.Stop(deletions)
		for l.awaitRenewal(ctx, deletions) {
			if !l.flocked && l.tryFlock() == nil && l.flocked {
				log.Info("took the flock on podLogsDir, which is free again")
			}
			l.renewClaim()
		}
	})
	return sync.OnceFunc(func() {
		stop()
		renewing.Wait()
		l.release()
	})
}

// awaitRenewal reports whether ctx lasts. It has the kernel signal the next deletion in the directory, so that an idle
// agent need not wake each second. Unlike inotify, that takes no instance, of which a node has few.
func (l *lock) awaitRenewal(ctx context.Context, deletions <-chan os.Signal) bool {
	const dnDelete = 0x8 // From fcntl.h.
	wait := retryInterval
	if l.flocked {
		wait = renewInterval
		if _, err := unix.FcntlInt(l.dir.Fd(), unix.F_NOTIFY, dnDelete); err == nil && l.claim != nil && !l.claim.deleted() {
			wait = time.Minute
		}
	}
	select {
	case <-ctx.Done():
	case <-deletions:
	case <-time.After(wait):
	}
	return ctx.Err() == nil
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
