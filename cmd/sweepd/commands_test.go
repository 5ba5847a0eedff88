package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

func TestExitStatuses(t *testing.T) {
	h := newHost(t, "")
	h.runtime.Run(embedded.Spec{Pod: "duo", Name: "app"}).Write("stdout", []byte("one\ntwo\n"))
	h.runtime.Run(embedded.Spec{Pod: "duo", Name: "proxy"})
	defaults, _ := h.run(0, "config defaults")
	for name, content := range map[string]string{"defaults.yaml": defaults, "empty.yaml": "", "bad.yaml": "containerLogMaxSize: 10MB\ncontainerLogMaxFile: 3\n"} {
		program.Must(t, os.WriteFile(filepath.Join(h.dir, name), []byte(content), 0o600))
	}
	for _, test := range []struct {
		line           string
		status         int
		stdout, stderr string
	}{
		{"--help", 0, "Available Commands", ""},
		{"version", 0, "sweepd ", ""},
		{"--version", 0, "sweepd version ", ""},
		{"config defaults", 0, "containerLogMaxSize: null\n", ""},
		{"config check defaults.yaml", 0, "defaults.yaml: ok\n", ""},
		{"config check --show defaults.yaml", 0, defaults, ""},
		{"config check empty.yaml", 0, "ok", "is empty, so the defaults apply"},
		{"logs default/duo -c app", 0, "one\ntwo\n", ""},
		{"logs default/duo -c app --tail=1 --timestamps --since 1d", 0, "Z two\n", ""},
		{"logs default/duo -c app --since-time 2999-01-01T00:00:00+02:00", 0, "", ""},

		{"logs default/nobody", 1, "", "no pod nobody in the namespace default has logs"},
		{"logs default/duo -c app -p", 1, "", "has no previous run"},

		{"rotate", 2, "", `unknown command "rotate"`},
		{"config", 2, "", "say check FILE, or defaults"},
		{"config check", 2, "", "See 'sweepd config check --help'"},
		{"config check absent.yaml", 2, "", "absent.yaml: no such file"},
		{"config check bad.yaml", 2, "", "did you mean 10Mi\n  bad.yaml:2: containerLogMaxFile: unknown key: did you mean containerLogMaxFiles\n"},
		{"agent --container-log-max-size 10m", 2, "", "--container-log-max-size: \"10m\": m means a thousandth"},
		{"agent --max-size 1Mi", 2, "", "unknown flag: --max-size"},
		// Were the first flag accepted, the second would still stop the command.
		{"status --config= -o yaml", 2, "", "the file name is empty"},
		{"status -o yaml", 2, "", "must be table or json"},
		{"logs duo", 2, "", "is not NAMESPACE/POD"},
		{"logs default/duo", 2, "", "choose one with -c: app, proxy"},
		{"logs default/duo --since 5", 2, "", "has no unit"},
		{"logs default/duo --since-time noon", 2, "", "is not a time"},
		{"logs default/duo --since 1h --since-time noon", 2, "", "only one of --since and --since-time"},
		{"logs default/duo --tail -2", 2, "", "--tail must be -1 or more"},
		{"logs default/duo -p --run 0", 2, "", "only one of --previous"},
	} {
		stdout, stderr := h.run(test.status, test.line)
		for _, pair := range [][2]string{{stdout, test.stdout}, {stderr, test.stderr}} {
			if got, want := pair[0], pair[1]; !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("sweepd %s: got %q, want %q", test.line, got, want)
			}
		}
	}
}

func TestASecondAgentWaitsAndTakesOver(t *testing.T) {
	h := newHost(t, "containerLogMaxSize: 64Ki")
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	working := h.agent("")
	for signal, status := range map[syscall.Signal]int{syscall.SIGTERM: 0, syscall.SIGKILL: -1} {
		waiting := h.agent("")
		waiting.Log.Await(t, "another agent holds the lock")
		h.fill(c, 2)
		working.AwaitMetric(2, "sweepd_rotations_total")
		if got := waiting.Metric("sweepd_agent_active") + waiting.Metric("sweepd_rotations_total"); got != 0 {
			t.Errorf("the second agent works too:\n%s", &waiting.Log)
		}
		if got := working.Stop(signal); got != status {
			t.Errorf("%s: exit status %d, want %d", signal, got, status)
		}
		h.fill(c, 1)
		working = waiting
		working.AwaitMetric(1, "sweepd_agent_active")
	}
	if got := h.agent("").Stop(syscall.SIGTERM); got != 0 {
		t.Errorf("a waiting agent exits with status %d", got)
	}
}

func TestTheAgentReloads(t *testing.T) {
	h := newHost(t, "")
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	agent := h.agent("--container-log-max-files 7")
	h.configure("containerLogMaxSize: 64Ki\ncontainerLogMaxFiles: 3")
	agent.Log.Await(t, "maxSize=64Ki maxFiles=7")
	h.fill(c, 1)

	h.configure("containerLogMaxSize: 1GB")
	agent.Log.Await(t, "did you mean 1Gi")
	agent.Signal(syscall.SIGHUP)
	agent.AwaitMetric(2, "sweepd_config_reloads_total", `result="rejected"`)
	h.fill(c, 1)
	if got := agent.Stop(syscall.SIGTERM); got != 0 {
		t.Errorf("exit status %d", got)
	}
}
