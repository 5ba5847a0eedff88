package cluster

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

// Settings is SettingsFile for an agent that cannot ask the kubelet. It gives the kubelet's defaults for the limits that the settings leave out.
func Settings(t program.T, settings string) string {
	t.Helper()
	for key, value := range map[string]string{"containerLogMaxSize:": " 10Mi", "containerLogMaxFiles:": " 5"} {
		if !strings.Contains("\n"+settings, "\n"+key) {
			settings += "\n" + key + value
		}
	}
	return SettingsFile(t, settings)
}

// SettingsFile writes an agent's configuration file, with the metrics on a free port, and returns its path.
func SettingsFile(t program.T, settings string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	program.Must(t, os.WriteFile(path, []byte("metricsBindAddress: 127.0.0.1:0\n"+settings+"\n"), 0o644))
	return path
}

// LaunchAgent starts an agent as a process of the node, with no API server.
func LaunchAgent(t program.T, config string, env ...string) *program.Process {
	t.Helper()
	command := exec.Command(program.Build(t, "cmd/sweepd"), "agent", "--config", config)
	command.Env = append([]string{}, env...)
	return program.StartCommand(t, command)
}

// StartAgent is LaunchAgent with the settings given, and waits until the agent is ready.
func StartAgent(t program.T, settings string) *program.Process {
	t.Helper()
	agent := LaunchAgent(t, Settings(t, settings))
	agent.AwaitReady()
	return agent
}

// StartAgentWithAPI is StartAgent for an agent that may use the API server, and so writes Events.
func StartAgentWithAPI(t program.T, settings string, flags ...string) *program.Process {
	t.Helper()
	args := append([]string{"agent", "--config", SettingsFile(t, settings), "--node-name", Node}, flags...)
	agent := program.Start(t, program.Build(t, "cmd/sweepd"), args...)
	agent.AwaitReady()
	return agent
}

// KillAgents starts that many agents one after another, and kills each within 200 ms of its taking up work.
// Every fifth lives 200 ms longer, which is how long an absent live file is left alone, so that mending is cut short too.
func KillAgents(t program.T, config string, count int, env ...string) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		agent := LaunchAgent(t, config, env...)
		agent.Log.Await(t, "looking after the logs")
		if i%5 == 4 {
			time.Sleep(200 * time.Millisecond)
		}
		time.Sleep(time.Duration(random.IntN(200_000)) * time.Microsecond)
		agent.Stop(syscall.SIGKILL)
	}
}
