package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/agent/doctor"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

const bothLimits = "containerLogMaxSize: 10Mi\ncontainerLogMaxFiles: 5"

// tree lists the logs and the test's own folder, with every file's inode, links, size and times.
func (h *host) tree() string {
	return program.Run(h, "find", h.runtime.PodLogs, h.dir, "(", "-type", "d", "-printf", `%p\n`, ")", "-o", "-printf", `%p %i %n %s %T@ %C@\n`)
}

func TestTheDoctorFindsNoFaultOnASoundNodeAndLeavesNoTrace(t *testing.T) {
	h := newHost(t, bothLimits)
	h.runtime.Run(embedded.Spec{Pod: "web"}).Print(100)
	before := h.tree()
	table, _ := h.run(0, "doctor")
	if after := h.tree(); after != before {
		t.Errorf("there was\n%sand there is\n%s", before, after)
	}
	for _, want := range []string{"containerd answers; running containers: 1", "No agent of this version", "To mend it: ", "Faults: 0"} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in:\n%s", want, table)
		}
	}
	h.agent("")
	if table, _ := h.run(0, "doctor"); !strings.Contains(table, "An agent holds") {
		t.Errorf("the agent is not seen:\n%s", table)
	}
}

func TestTheDoctorNamesEachFault(t *testing.T) {
	for name, test := range map[string]struct {
		spoil       func(h *host, c *embedded.Container)
		check, text string
	}{
		"a bad setting": {func(h *host, _ *embedded.Container) { h.configure("containerLogMaxFiles: 1") }, "settings", "must be 2 or more"},
		"no runtime":    {func(h *host, _ *embedded.Container) { h.edit(h.runtime.Socket, h.dir+"/absent") }, "runtime", "no socket at"},
		"another podLogsDir": {func(h *host, _ *embedded.Container) { h.edit(h.runtime.PodLogs, h.TempDir()) },
			"runtime", "outside podLogsDir"},
		"no podLogsDir": {func(h *host, _ *embedded.Container) { h.edit(h.runtime.PodLogs, h.dir+"/absent") }, "permissions", "no such file"},
		"a symlink for a log": {func(h *host, c *embedded.Container) {
			program.Must(h, os.Rename(c.Path, h.dir+"/docker.log"))
			program.Must(h, os.Symlink(h.dir+"/docker.log", c.Path))
		}, "runtime", "cri-dockerd"},
		"too little room": {func(h *host, _ *embedded.Container) { h.configure("nodeLogMinFree: 1000Ti") }, "space", "nodeLogMinFree"},
		"logrotate": {func(h *host, c *embedded.Container) { program.Must(h, os.WriteFile(c.Path+".2.gz", nil, 0o600)) },
			"logrotate", "0.log.2.gz"},
		"a file for an archive": {func(h *host, _ *embedded.Container) { program.Must(h, os.WriteFile(h.archive, nil, 0o600)) },
			"hard-links", "not a directory"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, bothLimits)
			test.spoil(h, h.runtime.Run(embedded.Spec{Pod: "web"}))
			output, _ := h.run(1, "doctor -o json")
			expectFinding(t, output, doctor.Fault, test.check, test.text)
		})
	}
}

func TestTheDoctorFindsWhatAPodWithoutCapabilitiesCannotDo(t *testing.T) {
	h := newHost(t, "")
	if err := exec.Command("setpriv", "--bounding-set=-all", "true").Run(); err != nil {
		t.Skipf("this takes root and setpriv: %v", err)
	}
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	program.Must(t, os.Chown(c.Path, 1234, 5678))
	program.Must(t, os.Chown(filepath.Dir(c.Path), 1234, 5678))
	output, err := program.Try("", "setpriv", "--bounding-set=-all", "--inh-caps=-all",
		"env", "-i", program.Build(t, "cmd/sweepd"), "doctor", "--config", h.config, "-o", "json")
	if err == nil {
		t.Error("the exit status is 0")
	}
	expectFinding(t, output, doctor.Fault, "permissions", "permission denied")
	expectFinding(t, output, doctor.Fault, "compression", "1234:5678")
	expectFinding(t, output, doctor.Warning, "leases", "User 1234")
}

func TestTheDoctorSaysWhetherReadersCanBeTracked(t *testing.T) {
	h := newHost(t, bothLimits)
	ownPIDs := []string{"--pid", "--fork", "--mount-proc"}
	if err := exec.Command("unshare", append(ownPIDs, "true")...).Run(); err != nil {
		t.Skipf("this takes root and unshare: %v", err)
	}
	h.runtime.Run(embedded.Spec{Pod: "web"})
	withoutHostPID := func() string {
		return program.Run(t, "unshare", append(ownPIDs, "env", "-i", program.Build(t, "cmd/sweepd"), "doctor", "--config", h.config, "-o", "json")...)
	}
	output := withoutHostPID()
	expectFinding(t, output, doctor.Warning, "readers", "does not see the node's processes")
	if !strings.Contains(output, "hostPID") {
		t.Errorf("the remedy is missing in:\n%s", output)
	}
	if table, _ := h.run(0, "doctor"); !strings.Contains(table, "can see which processes") {
		t.Errorf("with the node's processes in sight:\n%s", table)
	}
	h.configure(bothLimits + "\ntrackReaders: false")
	if output := withoutHostPID(); !strings.Contains(output, "trackReaders is off, so each log") || strings.Contains(output, "hostPID") {
		t.Errorf("with trackReaders off:\n%s", output)
	}
}

func expectFinding(t *testing.T, output string, severity doctor.Severity, check, text string) {
	t.Helper()
	var report doctor.Report
	program.Must(t, json.Unmarshal([]byte(output), &report))
	if !slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool {
		return f.Severity == severity && f.Check == check && strings.Contains(f.Message, text) && f.Remedy != ""
	}) {
		t.Errorf("no %s of the check %s with %q and a remedy in:\n%s", severity, check, text, output)
	}
}
