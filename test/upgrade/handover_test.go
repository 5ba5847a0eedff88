// Package upgrade checks that this tree takes over from the last release, and opens what releases stored.
package upgrade

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

const (
	limit = 64 << 10
	// overlap is longer than a process that is no agent could keep one waiting.
	overlap = 6 * time.Second
)

// node has the embedded runtime, and one container whose every line is kept.
type node struct {
	*testing.T
	runtime   *embedded.Runtime
	config    string
	container *embedded.Container
	printed   int
}

func newNode(t *testing.T) *node {
	n := &node{T: t, runtime: embedded.Start(t, embedded.Containerd), config: filepath.Join(t.TempDir(), "config.yaml")}
	settings := fmt.Sprintf("%sarchive: {dir: %s, ttl: 1h}\nmetricsBindAddress: 127.0.0.1:0\ncontainerLogMaxSize: 64Ki\ncontainerLogMaxFiles: 1000\n",
		n.runtime.Settings(), filepath.Join(t.TempDir(), "archive"))
	program.Must(t, os.WriteFile(n.config, []byte(settings), 0o600))
	n.container = n.runtime.Run(embedded.Spec{Pod: "web"})
	return n
}

// version is a build of the agent, with the rights that its chart gives it.
type version struct {
	binary string
	// capabilities are in setpriv's form.
	capabilities string
	hostPID      bool
}

func (v version) command(args ...string) *exec.Cmd {
	confine := []string{"--bounding-set=" + v.capabilities, "--inh-caps=-all", "--no-new-privs"}
	command := exec.Command("setpriv", append(confine, args...)...)
	command.Env = []string{"PATH=" + os.Getenv("PATH")}
	if !v.hostPID {
		command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	}
	return command
}

func (n *node) startAgent(v version) *program.Process {
	n.Helper()
	if err := v.command("true").Run(); err != nil {
		n.Skipf("this takes root and setpriv: %v", err)
	}
	agent := program.StartCommand(n, v.command(v.binary, "agent", "--config", n.config))
	agent.AwaitReady()
	return agent
}

func (n *node) rotate() { n.printed = n.container.Fill(n, limit, 1) }

// removeClaims does as the kubelet does with what it does not know.
func (n *node) removeClaims() {
	claims, err := filepath.Glob(filepath.Join(n.runtime.PodLogs, ".sweepd-agent-*"))
	if err != nil || len(claims) != 1 {
		n.Fatalf("the claims are %v: %v", claims, err)
	}
	program.Must(n, os.Remove(claims[0]))
}

func (n *node) wantIdle(agent *program.Process, when string) {
	n.Helper()
	if agent.Metric("sweepd_agent_active") != 0 || agent.Metric("sweepd_rotations_total") != 0 {
		n.Fatalf("the second agent works %s", when)
	}
}

// handOver starts an agent beside the working one, and then ends that one in the middle of a rotation.
func (n *node) handOver(working *program.Process, next version, end syscall.Signal) *program.Process {
	n.removeClaims()
	waiting := n.startAgent(next)
	for until := time.Now().Add(overlap); time.Now().Before(until); time.Sleep(time.Second) {
		n.rotate()
	}
	n.wantIdle(waiting, "beside the first")
	for line := range strings.Lines(working.Log.String()) {
		if !strings.Contains(line, "level=INFO") && !strings.Contains(line, "waiting to start") {
			n.Errorf("the working agent was disturbed: %s", line)
		}
	}

	asked, finishReopen := n.stallReopen()
	n.printed = n.container.Print(limit)
	<-asked
	working.Signal(end)
	if end == syscall.SIGTERM {
		time.Sleep(time.Second) // A handover takes 20 ms.
		n.wantIdle(waiting, "before the first has finished its rotation")
	}
	finishReopen()
	if status := working.Wait(); end == syscall.SIGTERM && status != 0 {
		n.Errorf("exit status %d", status)
	}
	n.container.AwaitEmpty(n)
	n.rotate()
	waiting.AwaitMetric(1, "sweepd_rotations_total")
	return waiting
}

// stallReopen keeps the runtime from carrying out a reopen until finish is called.
func (n *node) stallReopen() (asked <-chan struct{}, finish func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	announce, finish := sync.OnceFunc(func() { close(arrived) }), sync.OnceFunc(func() { close(released) })
	n.Cleanup(finish)
	n.runtime.OnReopen(func(_ context.Context, _ string, reopen func() error) error {
		announce()
		<-released
		return reopen()
	})
	return arrived, finish
}

func TestAnUpgradeAndARollbackNeverHaveTwoAgentsRotating(t *testing.T) {
	binary, found := program.BuildReleased(t, "cmd/sweepd")
	if !found {
		t.Skip("git's history lacks the last release: run `git fetch --unshallow`")
	}
	released := version{binary: binary, capabilities: "-all"}
	current := version{binary: program.Build(t, "cmd/sweepd"), capabilities: "-all,+sys_ptrace,+dac_read_search", hostPID: true}
	tests := map[string]func(*testing.T){}
	for _, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		tests[end.String()] = func(t *testing.T) {
			n := newNode(t)
			working := n.startAgent(released)
			n.rotate()
			working = n.handOver(working, current, end)
			lines.AwaitWhole(t, lines.Read, n.container.Path, n.printed)
			n.handOver(working, released, end)
			// The last release does not know this tree's names, so its own may sort before them.
			lines.AwaitWhole(t, lines.ReadMixed, n.container.Path, n.printed)
		}
	}
	program.Together(t, tests)
}
