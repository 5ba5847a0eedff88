package readers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/sweepd/sweepd/test/program"
)

// command is how to run a collector that prints what it reads.
type command struct {
	path string
	// args returns the arguments of the first start, or of a later one.
	args func(first bool) []string
	// deliver takes whole lines of its output.
	deliver func(lines []byte)
}

// process is a collector that runs on the node, outside any pod.
type process struct {
	command
	t       program.T
	name    string
	running *program.Process
}

var processCount atomic.Int64

// newProcess runs the collector through a symlink, which gives it a command name of its own. The kernel keeps 15 bytes of that.
func newProcess(t program.T, kind Kind, source source, options Options, tally *Tally) *process {
	t.Helper()
	dir := t.TempDir()
	p := &process{t: t, name: fmt.Sprintf("%.10s-%d", kind, processCount.Add(1))}
	p.command = commandOf(t, kind, source, options, dir, tally)
	link := filepath.Join(dir, p.name)
	program.Must(t, os.Symlink(p.path, link))
	p.path = link
	return p
}

func (p *process) start(first bool) {
	command := exec.Command(p.path, p.args(first)...)
	command.Stdout = &lineWriter{deliver: p.deliver}
	p.running = program.StartCommand(p.t, command)
}

func (p *process) pause()     { p.running.Signal(syscall.SIGSTOP) }
func (p *process) resume()    { p.running.Signal(syscall.SIGCONT) }
func (p *process) terminate() { p.running.Stop(syscall.SIGTERM) }
func (p *process) kill()      { p.running.Stop(syscall.SIGKILL) }
