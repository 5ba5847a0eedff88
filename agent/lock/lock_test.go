package lock

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/test/program"
)

var quiet = slog.New(slog.DiscardHandler)

// longEnough is how long a contender must wait to show that it has not merely been slow.
const longEnough = silentHolderWait + 2*renewInterval

func acquire(t *testing.T, dir string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), uncertainHolderWait-time.Second)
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
	case <-time.After(uncertainHolderWait - longEnough):
		t.Fatal("the agent is still held off")
	}
}

// flock is all that an agent from before claims does to take the node, and any reader can do it too.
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

// listNewDirectories does so at once, as an agent from before claims does.
func listNewDirectories(t *testing.T, dir string) {
	watcher, err := fsnotify.NewWatcher()
	program.Must(t, err)
	t.Cleanup(func() { _ = watcher.Close() })
	program.Must(t, watcher.Add(dir))
	go func() {
		for event := range watcher.Events {
			_, _ = os.ReadDir(event.Name)
		}
	}()
}

// bind mounts dir once more, with flags.
func bind(t *testing.T, dir string, flags uintptr) string {
	view := t.TempDir()
	if err := unix.Mount(dir, view, "", unix.MS_BIND, ""); err != nil {
		t.Skipf("this takes the right to mount: %v", err)
	}
	t.Cleanup(func() { program.Must(t, unix.Unmount(view, unix.MNT_DETACH)) })
	program.Must(t, unix.Mount("", view, "", unix.MS_BIND|unix.MS_REMOUNT|flags, ""))
	return view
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
		"a flock, without access times": func(t *testing.T, dir string) string {
			mustFlock(t, dir)
			return bind(t, dir, unix.MS_NOATIME)
		},
		"root with a read-only mount that acts like an agent": func(t *testing.T, dir string) string {
			readOnly := bind(t, dir, unix.MS_RDONLY)
			mustFlock(t, readOnly)
			listNewDirectories(t, readOnly)
			return bind(t, dir, unix.MS_RELATIME)
		},
		"a collector that scans on a timer": func(t *testing.T, dir string) string {
			mustFlock(t, dir)
			go func() {
				for ; t.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
					_, _ = filepath.Glob(dir + "/*/*/*.log")
				}
			}()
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
			// As the kubelet does.
			claims, _ := filepath.Glob(filepath.Join(dir, claimPrefix+"*"))
			for _, claim := range claims {
				_ = os.Remove(claim)
			}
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
			return errors.New("an older agent could still take the flock")
		}
		return nil
	})
}

func TestAnOlderAgentHandsOverAndTakesBack(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for name, mount := range map[string]func(t *testing.T, dir string) string{
		"as mounted":           func(_ *testing.T, dir string) string { return dir },
		"without access times": func(t *testing.T, dir string) string { return bind(t, dir, unix.MS_NOATIME) },
	} {
		tests[name] = func(t *testing.T) {
			dir := mount(t, t.TempDir())
			olderEnds := mustFlock(t, dir)
			listNewDirectories(t, dir)
			acquired := contend(t, dir)
			wantWaiting(t, acquired)
			olderEnds()
			wantAcquired(t, acquired)
			if _, err := flock(t, dir); !errors.Is(err, unix.EWOULDBLOCK) {
				t.Errorf("an older agent that starts now gets %v", err)
			}
		}
	}
	program.Together(t, tests)
}
