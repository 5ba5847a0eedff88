package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

// host runs the built program as a user would, on the embedded runtime and in temporary folders only.
type host struct {
	*testing.T
	runtime              *embedded.Runtime
	dir, config, archive string
	env                  []string
}

func newHost(t *testing.T, settings string) *host {
	t.Parallel()
	dir := t.TempDir()
	h := &host{T: t, runtime: embedded.Start(t, embedded.Containerd), dir: dir, config: filepath.Join(dir, "config.yaml"), archive: filepath.Join(dir, "archive")}
	h.configure(settings)
	return h
}

// configure replaces the file in one step, so that no program can see it without the temporary folders.
func (h *host) configure(settings string) {
	content := fmt.Sprintf("containerRuntimeEndpoint: unix://%s\npodLogsDir: %s\narchive: {dir: %s, ttl: 1h}\nmetricsBindAddress: 127.0.0.1:0\n%s\n",
		h.runtime.Socket, h.runtime.PodLogs, h.archive, settings)
	program.Must(h, errors.Join(os.WriteFile(h.config+"~", []byte(content), 0o600), os.Rename(h.config+"~", h.config)))
}

// start starts a command line. Those that read the node get the configuration.
func (h *host) start(line string) (*program.Process, *program.Buffer) {
	args := strings.Fields(line)
	if slices.Contains([]string{"agent", "logs", "status", "doctor"}, args[0]) {
		args = append([]string{args[0], "--config", h.config}, args[1:]...)
	}
	command, out := exec.Command(program.Build(h, "cmd/sweepd"), args...), new(program.Buffer)
	command.Dir, command.Env, command.Stdout = h.dir, append([]string{}, h.env...), out
	return program.StartCommand(h, command), out
}

// run runs a command line that must end with that status, and returns its output and its messages.
func (h *host) run(status int, line string) (stdout, stderr string) {
	h.Helper()
	process, out := h.start(line)
	if got := process.Wait(); got != status {
		h.Errorf("sweepd %s: exit status %d, want %d\n%s", line, got, status, &process.Log)
	}
	return out.String(), process.Log.String()
}

func (h *host) agent(flags string) *program.Process {
	h.Helper()
	agent, _ := h.start("agent " + flags)
	agent.AwaitReady()
	return agent
}

// fill rotates c under the 64Ki limit that the tests set.
func (h *host) fill(c *embedded.Container, rotations int) {
	h.Helper()
	c.Fill(h, 64<<10, rotations)
}
