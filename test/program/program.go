// Package program builds this module's programs for tests and benchmarks, runs
// them, and watches them from outside.
package program

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// T is the part of testing.TB that the helpers need, so that the benchmarks and the demo can use them too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Cleanup(func())
	Failed() bool
	TempDir() string
}

// Must stops the test if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Eventually waits until check returns nil, and fails with its last error after timeout.
func Eventually(t T, timeout time.Duration, check func() error) {
	t.Helper()
	pause := 2 * time.Millisecond
	for deadline := time.Now().Add(timeout); ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still so after %s: %v", timeout, err)
		}
		time.Sleep(pause)
	}
}

// Root returns the top folder of the module.
func Root(t T) string {
	t.Helper()
	dir, err := os.Getwd()
	Must(t, err)
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod above the working directory")
	return ""
}

var (
	building sync.Mutex
	built    = map[string]string{}
)

// Build returns the path of a static build of a package such as cmd/sweepd.
func Build(t T, pkg string) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	if built[pkg] != "" {
		return built[pkg]
	}
	// A fixed place lets `go build` skip the link; the lock keeps test processes from racing there.
	dir := filepath.Join(Root(t), "bin", "test")
	Must(t, os.MkdirAll(dir, 0o755))
	lock, err := os.Open(dir)
	Must(t, err)
	defer lock.Close()
	Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

	path := filepath.Join(dir, filepath.Base(pkg))
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", path, "./"+pkg)
	build.Dir, build.Env = Root(t), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", pkg, err, output)
	}
	built[pkg] = path
	return path
}

// Try runs a command to its end and returns its standard output. The error holds its standard error.
func Try(stdin, name string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	command := exec.Command(name, args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := command.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s %s: %w: %s", filepath.Base(name), strings.Join(args, " "), err, stderr.String())
	}
	return stdout.String(), nil
}

// Run is Try for a command that must succeed.
func Run(t T, name string, args ...string) string {
	t.Helper()
	output, err := Try("", name, args...)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return output
}

// Buffer is a bytes.Buffer that one goroutine may read while another writes.
type Buffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// Await waits until the buffer holds text.
func (b *Buffer) Await(t T, text string) {
	t.Helper()
	Eventually(t, time.Minute, func() error {
		if !strings.Contains(b.String(), text) {
			return fmt.Errorf("no %q in:\n%s", text, b.String())
		}
		return nil
	})
}

// Process is a program in the background. It is killed when the test ends.
type Process struct {
	// Log is its standard error.
	Log Buffer

	t       T
	command *exec.Cmd
	ended   chan struct{}
}

// Start starts a program in the background.
func Start(t T, name string, args ...string) *Process {
	t.Helper()
	return StartCommand(t, exec.Command(name, args...))
}

// StartCommand is Start for a command that needs its own environment or output.
func StartCommand(t T, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, command: command, ended: make(chan struct{})}
	command.Stderr = &p.Log
	Must(t, command.Start())
	go func() {
		defer close(p.ended)
		_ = command.Wait() // Wait reports the status.
	}()
	t.Cleanup(func() {
		select {
		case <-p.ended:
		default:
			p.Stop(syscall.SIGKILL)
			if log := p.Log.String(); t.Failed() {
				t.Logf("%s said:\n%s", filepath.Base(command.Path), log[max(0, len(log)-8000):])
			}
		}
	})
	return p
}

// PID returns the process ID.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) {
	if err := p.command.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		Must(p.t, err)
	}
}

// Wait returns the exit status, or -1 if a signal ended the process.
func (p *Process) Wait() int {
	<-p.ended
	return p.command.ProcessState.ExitCode()
}

// Stop sends a signal and waits.
func (p *Process) Stop(signal syscall.Signal) int {
	p.Signal(signal)
	return p.Wait()
}
