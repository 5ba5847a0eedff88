package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

// confinedAgent starts an agent as a pod would have it: in a PID namespace of its own, and with no capability.
func (h *host) confinedAgent(binary string) *program.Process {
	h.Helper()
	confine := []string{"--bounding-set=-all", "--inh-caps=-all", "--no-new-privs"}
	inNamespace := func(args ...string) *exec.Cmd {
		command := exec.Command("setpriv", append(confine, args...)...)
		command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
		command.Env = []string{"PATH=" + os.Getenv("PATH")}
		return command
	}
	if err := inNamespace("true").Run(); err != nil {
		h.Skipf("this takes root and setpriv: %v", err)
	}
	agent := program.StartCommand(h, inNamespace(binary, "agent", "--config", h.config))
	agent.AwaitReady()
	return agent
}

func TestUpgradeFromTheReleaseAndRollback(t *testing.T) {
	h := newHost(t, "containerLogMaxSize: 64Ki")
	released, found := program.BuildReleased(t, "cmd/sweepd")
	if !found {
		t.Skip("git's history lacks the release; the tests of agent/lock cover the same with an imitation")
	}
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	working := h.confinedAgent(released)
	for _, next := range []string{program.Build(t, "cmd/sweepd"), released} {
		waiting := h.confinedAgent(next)
		// For longer than a process that is no agent could hold one off.
		for end := time.Now().Add(6 * time.Second); time.Now().Before(end); time.Sleep(time.Second) {
			h.fill(c, 1)
		}
		if waiting.Metric("sweepd_agent_active") != 0 || working.Metric("sweepd_rotations_total") == 0 {
			t.Fatalf("%s did not wait its turn:\n%s", next, &waiting.Log)
		}
		for line := range strings.Lines(working.Log.String()) {
			if !strings.Contains(line, "level=INFO") && !strings.Contains(line, "waiting to start") {
				t.Errorf("the working agent was disturbed: %s", line)
			}
		}
		if status := working.Stop(syscall.SIGTERM); status != 0 {
			t.Errorf("exit status %d", status)
		}
		h.fill(c, 1)
		working = waiting
		working.AwaitMetric(1, "sweepd_rotations_total")
	}
}

func TestAReadersFlockDoesNotStopRotation(t *testing.T) {
	h := newHost(t, "containerLogMaxSize: 64Ki")
	dir, err := os.Open(h.runtime.PodLogs)
	program.Must(t, err)
	defer dir.Close()
	program.Must(t, unix.Flock(int(dir.Fd()), unix.LOCK_EX))
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	agent := h.agent("")
	h.fill(c, 2)
	agent.Log.Await(t, "no agent holds a flock")
}

func TestAWaitingAgentIsReadyOnlyWithARuntime(t *testing.T) {
	h := newHost(t, "")
	h.agent("")
	waiting, _ := h.start("agent --container-runtime-endpoint " + h.dir + "/absent.sock")
	waiting.Log.Await(t, "another agent holds the lock")
	if _, err := program.Get(waiting.URL() + "/readyz"); err == nil || !strings.Contains(err.Error(), "absent.sock") {
		t.Errorf("/readyz gives %v", err)
	}
	program.Must(t, os.Symlink(h.runtime.Socket, h.dir+"/absent.sock"))
	waiting.AwaitReady()
}
