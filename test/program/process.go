package program

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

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
	if command.Stderr == nil {
		command.Stderr = &p.Log
	} else {
		command.Stderr = io.MultiWriter(&p.Log, command.Stderr)
	}
	Must(t, command.Start())
	go func() {
		defer close(p.ended)
		_ = command.Wait() // Wait reports the status.
	}()
	t.Cleanup(func() {
		select {
		case <-p.ended:
			if p.Wait() <= 0 {
				return // It ended well, or the test ended it.
			}
		default:
			p.Stop(syscall.SIGKILL)
		}
		if log := p.Log.String(); t.Failed() {
			t.Logf("%s said:\n%s", filepath.Base(command.Path), log[max(0, len(log)-8000):])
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
