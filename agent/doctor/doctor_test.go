package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/program"
)

// expect takes one "SEVERITY: part of the message" for each finding.
func expect(t *testing.T, findings []Finding, wants ...string) {
	t.Helper()
	if len(findings) != len(wants) {
		t.Errorf("got %+v, want %q", findings, wants)
		return
	}
	for i, got := range findings {
		severity, text, _ := strings.Cut(wants[i], ": ")
		if string(got.Severity) != severity || !strings.Contains(got.Message, text) || (got.Remedy == "") != (got.Severity == OK) {
			t.Errorf("got %+v, want %q", got, wants[i])
		}
	}
}

func settingsOf(t *testing.T, content string) config.Agent {
	t.Helper()
	settings, err := config.Source[config.Agent]{Defaults: config.DefaultAgent}.Parse([]byte(content))
	program.Must(t, err)
	return settings
}

func TestLimitsAgainstTheKubelets(t *testing.T) {
	answer := kubelet.Answer{Settings: kubelet.Settings{Limits: config.LogLimits{MaxSize: 50 * units.Mi, MaxFiles: 5}}}
	for content, wants := range map[string][]string{
		"":                          {"ok: 50Mi (kubelet)"},
		"containerLogMaxSize: 50Mi": {"ok: 50Mi (setting)"},
		"containerLogMaxSize: 51Mi": {"fault: rotates first"},
		"containerLogMaxSize: 10Mi": {"warning: keeps less"},
		"containerLogMaxFiles: 4":   {"warning: keeps less"},
		"{containerLogMaxFiles: 4, containerLogMaxTotalSize: 100Mi}": {"ok: The kubelet has 50Mi × 5"},
		"containerLogMaxFiles: 6":                                    {"warning: prunes to 5"},
		"containerLogMaxFilesCeiling: 9":                             {"warning: up to 9 files"},
		"containerLogMaxSizeCeiling: 100Mi":                          {"warning: Pods may ask"},
		"{containerLogMaxSize: 1Mi, containerLogMaxFiles: 9}":        {"warning: prunes to 5", "warning: keeps less"},
	} {
		settings := settingsOf(t, content)
		expect(t, checkLimits(settings, kubelet.Resolve(settings, answer), answer), wants...)
	}
}

func TestUnknownLimitsComeWithTheSettingToGive(t *testing.T) {
	refusal := kubelet.Answer{GaveUp: true, Problem: "403"}
	low := kubelet.Answer{Settings: kubelet.Settings{Limits: config.LogLimits{MaxSize: units.Mi, MaxFiles: 2}, Unverified: true}}
	for _, test := range []struct {
		settings     string
		answer       kubelet.Answer
		want, remedy string
	}{
		{"", refusal, "fault: 403\nsweepd leaves rotation to the kubelet", "Set containerLogMaxSize and containerLogMaxFiles to"},
		{"containerLogMaxSize: 1Mi", refusal, "warning: until they take 1Gi", "Set containerLogMaxFiles to"},
		{"", low, "warning: containerLogMaxFiles 50 (raised)", "agent.kubeletConfigFile"},
	} {
		settings := settingsOf(t, test.settings)
		findings := checkLimits(settings, kubelet.Resolve(settings, test.answer), test.answer)
		expect(t, findings, test.want)
		if !strings.Contains(findings[0].Remedy, test.remedy) {
			t.Errorf("the remedy is %q", findings[0].Remedy)
		}
	}
}

func TestARaisedCountDoesNotHideThatTheKubeletRotatesFirst(t *testing.T) {
	low := kubelet.Answer{Settings: kubelet.Settings{Limits: config.LogLimits{MaxSize: units.Mi, MaxFiles: 2}, Unverified: true}}
	settings := settingsOf(t, "containerLogMaxSize: 2Mi")
	expect(t, checkLimits(settings, kubelet.Resolve(settings, low), low), "fault: rotates first", "warning: prunes to 2")
}

func TestSpaceAndInodes(t *testing.T) {
	for _, test := range []struct {
		settings       string
		free, mostLogs units.Size
		want           string
	}{
		{"", 50 * units.Gi, units.Gi, "ok: 50.0Gi of 100.0Gi"},
		{"", 4 * units.Ki, 0, "fault: full"},
		{"", 9 * units.Gi, 0, "warning: evicts"},
		{"nodeLogMinFree: 30%", 29 * units.Gi, 0, "fault: nodeLogMinFree (30.0Gi)"},
		{"", 20 * units.Gi, 21 * units.Gi, "warning: add up to"},
		{"nodeLogMaxSize: 5Gi", 20 * units.Gi, 21 * units.Gi, "ok: free"},
	} {
		state := disk{size: 100 * units.Gi, free: test.free}
		settings := settingsOf(t, test.settings)
		expect(t, []Finding{state.judgeSpace(settings, kubelet.EvictionFloor(settings, kubelet.Answer{}), float64(test.mostLogs))}, test.want)
	}
	for want, state := range map[string]disk{
		"ok: no fixed":    {},
		"ok: 50 of 1000":  {inodes: 1000, freeInodes: 50},
		"warning: evicts": {inodes: 1000, freeInodes: 49},
		"fault: 0 of":     {inodes: 1000},
	} {
		expect(t, []Finding{state.judgeInodes()}, want)
	}
}

// Using up the real limits would disturb every other process of this user.
func TestInotify(t *testing.T) {
	expect(t, []Finding{
		judgeInotify(unix.EMFILE, 128, 8192, 10),
		judgeInotify(unix.ENOSPC, 128, 8192, 10),
		judgeInotify(nil, 128, 500, 100),
		judgeInotify(nil, 128, 600, 100),
	}, "fault: All 128", "fault: All 8192", "warning: few", "ok: works")
}

// logsWith makes one container's directory with these files.
func logsWith(t *testing.T, names ...string) (logs logdir.Root, containers []logdir.Container, dir string) {
	logs = logdir.Root{Path: t.TempDir()}
	dir = filepath.Join(logs.Path, "default_web_uid", "main")
	program.Must(t, os.MkdirAll(dir, 0o755))
	for _, name := range names {
		program.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("line\n"), 0o600))
	}
	containers, err := logs.Containers(nil)
	program.Must(t, err)
	return logs, containers, dir
}

func TestLogrotatesFilesAreToldFromOurs(t *testing.T) {
	links, now := t.TempDir(), time.Now()
	logs, containers, _ := logsWith(t, "0.log", "0.log.20260101-120000", "0.log.20260101-120000_000.gz", "0.log.20260101-120001.tmp")
	program.Must(t, os.Symlink("absent", filepath.Join(links, "my.log.1_default_main-abc.log")))
	expect(t, []Finding{checkLogrotate(logs, containers, links, now)}, "ok: No file")

	program.Must(t, os.WriteFile(filepath.Join(links, "web_default_main-abc.log.1"), nil, 0o600))
	expect(t, []Finding{checkLogrotate(logs, containers, links, now)}, "fault: abc.log.1")

	logs, containers, _ = logsWith(t, "0.log.1", "0.log.2.gz", "0.log-20260101.xz", "1.log.1")
	expect(t, []Finding{checkLogrotate(logs, containers, links, now)}, "fault: 0.log-20260101.xz")
	expect(t, []Finding{checkLogrotate(logs, containers, links, now.Add(9*24*time.Hour))}, "warning: earlier")
}

func TestStalledReaders(t *testing.T) {
	logs, containers, dir := logsWith(t, "0.log", "1.log", "1.log.20260101-120000_000", "1.log.20260101-120160")
	stalled, err := os.Open(filepath.Join(dir, "1.log.20260101-120160"))
	program.Must(t, err)
	defer stalled.Close()
	expect(t, []Finding{checkStalledReaders(logs, containers, time.Now())}, "ok: No reader")
	expect(t, []Finding{checkStalledReaders(logs, containers, time.Now().Add(time.Hour))}, "warning: rotation: "+stalled.Name())
}

func TestTheLinksDirIsNeededForCollectionAndCatchUp(t *testing.T) {
	expect(t, checkLinksDir(settingsOf(t, ""), t.TempDir()), "ok: Links can be made")
	absent := filepath.Join(t.TempDir(), "absent")
	for content, wants := range map[string][]string{
		"":                           {"warning: Dangling links", "warning: Catch-up files"},
		"gc: {interval: 0s}":         {"warning: Catch-up files"},
		"containerLogCatchUp: false": {"warning: Dangling links"},
		"{gc: {interval: 0s}, trackReaders: false}": {"ok: are off"},
	} {
		expect(t, checkLinksDir(settingsOf(t, content), absent), wants...)
	}
}

func TestEscapeCodesDoNotReachTheTerminal(t *testing.T) {
	var report Report
	report.add("permissions", fault("open \x1b[2Jpod\nand \x9b", "mend \x07"))
	var table strings.Builder
	program.Must(t, report.WriteTable(&table))
	for _, want := range []string{`\u001b[2Jpod`, `and \x9b`, `mend \u0007`, "Faults: 1"} {
		if !strings.Contains(table.String(), want) {
			t.Errorf("no %s in %q", want, table.String())
		}
	}
}
