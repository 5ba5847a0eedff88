package lock

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/test/program"
)

var quiet = slog.New(slog.DiscardHandler)

// longEnough is how long a contender must wait to show that it has not merely been slow.
const longEnough = flockWait + renewalWait + renewInterval

func acquire(t *testing.T, dir string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	release, err := Acquire(ctx, dir, quiet, func(error) {})
	program.Must(t, err)
	t.Cleanup(release)
}

// contend starts an agent that waits for the lock. The channel is closed once it has it.
func contend(t *testing.T, dir string) <-chan struct{} {
	acquired, waits := make(chan struct{}), make(chan struct{})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		started := sync.OnceFunc(func() { close(waits) })
		release, err := Acquire(t.Context(), dir, quiet, func(error) { started() })
		if started(); err == nil {
			close(acquired)
			<-t.Context().Done()
			release()
		}
	})
	<-waits
	return acquired
}

func wantWaiting(t *testing.T, acquired <-chan struct{}) {
	t.Helper()
	select {
	case <-acquired:
		t.Fatal("two agents have the node")
	case <-time.After(longEnough):
	}
}

func wantAcquired(t *testing.T, acquired <-chan struct{}) {
	t.Helper()
	select {
	case <-acquired:
	case <-time.After(time.Minute):
		t.Fatal("the agent is still held off")
	}
}

// flock does what any reader can.
func flock(t *testing.T, path string) (release func(), err error) {
	file, err := os.Open(path)
	program.Must(t, err)
	release = func() { _ = file.Close() }
	t.Cleanup(release)
	return release, unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
}

func mustFlock(t *testing.T, path string) (release func()) {
	release, err := flock(t, path)
	program.Must(t, err)
	return release
}

func TestOneHolderAtATime(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "pods")
	var reasons []error
	first, err := Acquire(t.Context(), dir, quiet, func(reason error) {
		reasons = append(reasons, reason)
		program.Must(t, os.Mkdir(dir, 0o700))
		program.Must(t, os.WriteFile(filepath.Join(dir, claimPrefix+"killed"), nil, 0o600))
	})
	program.Must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	if _, err := Acquire(ctx, dir, quiet, func(error) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("a waiter that was told to stop got %v", err)
	}

	second, err := Acquire(t.Context(), dir, quiet, func(reason error) {
		reasons = append(reasons, reason)
		first()
	})
	program.Must(t, err)
	second()
	if want := []error{fs.ErrNotExist, ErrHeld}; !slices.EqualFunc(reasons, want, errors.Is) {
		t.Errorf("waited for %v, want %v", reasons, want)
	}
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("%v is left: %v", left, err)
	}
}

func TestOnlyAnAgentHoldsAnAgentOff(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for name, stranger := range map[string]func(t *testing.T, dir string) (agentsDir string){
		"a flock": func(t *testing.T, dir string) string {
			mustFlock(t, dir)
			return dir
		},
		"every lock that a reader can take on a killed agent's claim": func(t *testing.T, dir string) string {
			path := filepath.Join(dir, claimPrefix+"killed")
			program.Must(t, os.WriteFile(path, nil, 0o600))
			mustFlock(t, path)
			file, err := os.Open(path)
			program.Must(t, err)
			t.Cleanup(func() { _ = file.Close() })
			program.Must(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}))
			return dir
		},
	} {
		tests[name] = func(t *testing.T) { acquire(t, stranger(t, t.TempDir())) }
	}
	program.Together(t, tests)
}

func TestAgentsTakeTurnsBesideAStranger(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	strangerLeaves := mustFlock(t, dir)
	var working, turns atomic.Int32
	var agents sync.WaitGroup
	for range 2 {
		agents.Go(func() {
			release, err := Acquire(t.Context(), dir, quiet, func(error) {})
			if err != nil || working.Add(1) > 1 {
				t.Errorf("%d agents work: %v", working.Load(), err)
			}
			removeClaims(dir) // As the kubelet does.
			if turns.Add(1) == 1 {
				time.Sleep(longEnough)
			}
			working.Add(-1)
			release()
		})
	}
	agents.Wait()

	acquire(t, dir)
	strangerLeaves()
	program.Eventually(t, time.Minute, func() error {
		release, err := flock(t, dir)
		if release(); err == nil {
			return errors.New("the agent has not taken the flock")
		}
		return nil
	})
}

func removeClaims(dir string) {
	claims, _ := filepath.Glob(filepath.Join(dir, claimPrefix+"*"))
	for _, claim := range claims {
		_ = os.Remove(claim)
	}
}

func TestAnAgentKeepsTheNodeAfterTheKubeletDeletesItsClaim(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	release, err := Acquire(t.Context(), dir, quiet, func(error) {})
	program.Must(t, err)
	defer release()
	removeClaims(dir)
	acquired := contend(t, dir)
	wantWaiting(t, acquired)
	release()
	wantAcquired(t, acquired)
}

func TestAWatchedClaimComesBackEachTime(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	acquire(t, dir)
	for range 3 {
		program.Eventually(t, time.Minute, func() error {
			if !isWatched(t, dir) {
				return errors.New("there is no claim with a watch on it")
			}
			return nil
		})
		removeClaims(dir)
	}
}

// isWatched looks for a live claim's inode among this process's watches.
func isWatched(t *testing.T, dir string) bool {
	live := findLiveClaim(dir, nil)
	if live == nil {
		return false
	}
	defer live.Close()
	var stat unix.Stat_t
	program.Must(t, unix.Fstat(int(live.Fd()), &stat))
	descriptors, _ := filepath.Glob("/proc/self/fdinfo/*")
	return slices.ContainsFunc(descriptors, func(path string) bool {
		info, _ := os.ReadFile(path)
		return bytes.Contains(info, fmt.Appendf(nil, " ino:%x ", stat.Ino))
	})
}

func TestOnAFullDiskTheFlockDecides(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "nr_inodes=1"); err != nil {
		t.Skipf("this takes the right to mount: %v", err)
	}
	t.Cleanup(func() { program.Must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	if _, err := newClaim(dir); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("a claim on the full disk gives %v", err)
	}
	release, err := Acquire(t.Context(), dir, quiet, func(error) {})
	program.Must(t, err)
	defer release()
	acquired := contend(t, dir)
	wantWaiting(t, acquired)
	release()
	wantAcquired(t, acquired)
}
