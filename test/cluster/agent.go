package cluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/sweepd/sweepd/test/program"
)

// Settings writes an agent's configuration file, with the metrics on a free port, and returns its path.
func Settings(t program.T, settings string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	program.Must(t, os.WriteFile(path, []byte("metricsBindAddress: 127.0.0.1:0\n"+settings+"\n"), 0o644))
	return path
}

// LaunchAgent starts an agent as a process of the node, with no API server.
func LaunchAgent(t program.T, config string) *program.Process {
	t.Helper()
	command := exec.Command(program.Build(t, "cmd/sweepd"), "agent", "--config", config)
	command.Env = []string{}
	return program.StartCommand(t, command)
}

// StartAgent is LaunchAgent with the settings given, and waits until the agent is ready.
func StartAgent(t program.T, settings string) *program.Process {
	t.Helper()
	agent := LaunchAgent(t, Settings(t, settings))
	agent.AwaitReady()
	return agent
}

// Live returns the path of the live log file of the container's first run.
func (l Load) Live(t program.T) string {
	t.Helper()
	return filepath.Join(l.Dir(t), "0.log")
}

// Loads returns count held pods that are alike.
func Loads(name string, count int, args ...string) []Load {
	loads := make([]Load, count)
	for i := range loads {
		loads[i] = Load{Name: name + "-" + strconv.Itoa(i), Args: args, Held: true}
	}
	return loads
}

// Release lets held pods print.
func Release(t program.T, loads ...Load) {
	t.Helper()
	for _, load := range loads {
		load.Release(t)
	}
}
