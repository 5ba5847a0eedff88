package lock

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/internal/pause"
)

// contender is an agent that does not have the lock yet.
type contender struct {
	path string
	// flockedSince is when the flock was first found held with no claim in sight, or zero.
	flockedSince time.Time
	// rival is another agent's claim. It is held open, so that it counts even after the kubelet has deleted it.
	rival *os.File
}

func (c *contender) try(ctx context.Context) (*lock, error) {
	if c.rival != nil && isLocked(c.rival) {
		return nil, ErrHeld
	}
	c.forgetRival()
	dir, err := os.OpenFile(c.path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	l := &lock{dir: dir}
	if err := c.take(ctx, l); err != nil {
		l.release()
		return nil, err
	}
	return l, nil
}

func (c *contender) take(ctx context.Context, l *lock) error {
	if c.seesRival(nil) {
		return ErrHeld
	}
	if err := l.tryFlock(); err != nil {
		return err
	}
	if !l.flocked && !c.hasOutwaitedFlock() {
		return ErrHeld
	}
	// Claiming comes before looking, so of two agents at least one sees the other.
	l.claim, _ = newClaim(c.path)
	// On a full disk no agent can make a claim, so the flock alone decides.
	if l.claim == nil && !l.flocked {
		c.flockedSince = time.Time{}
		return ErrHeld
	}
	if c.seesRival(l.claim) {
		return ErrHeld
	}
	// Without the flock, a rival whose claim the kubelet has just deleted shows only when it renews that.
	if !l.flocked && (!pause.For(ctx, renewalWait) || c.seesRival(l.claim)) {
		return ErrHeld
	}
	removeDeadClaims(c.path, l.claim)
	return nil
}

func (c *contender) hasOutwaitedFlock() bool {
	if c.flockedSince.IsZero() {
		c.flockedSince = time.Now()
	}
	return time.Since(c.flockedSince) >= flockWait
}

func (c *contender) seesRival(own *claim) bool {
	if c.rival = findLiveClaim(c.path, own); c.rival != nil {
		c.flockedSince = time.Time{} // Whoever has the flock after the rival starts afresh.
	}
	return c.rival != nil
}

func (c *contender) forgetRival() {
	if c.rival != nil {
		_ = c.rival.Close()
		c.rival = nil
	}
}
