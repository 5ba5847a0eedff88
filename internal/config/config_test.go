package config

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/test/program"
)

var agentFile = Source[Agent]{Defaults: DefaultAgent, Path: "f"}

func wantAgent(t *testing.T, name string, source Source[Agent], content string, want Agent) {
	t.Helper()
	got, err := source.Parse([]byte(content))
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%s: %v\n%s", name, err, diff)
	}
}

func TestEverySpellingGivesTheSameSettings(t *testing.T) {
	want := DefaultAgent()
	want.ContainerLogMaxSize, want.ContainerLogMaxFiles, want.GC.DryRun = new(20*units.Mi), new(10), true
	const plain = "containerLogMaxSize: 20Mi\ncontainerLogMaxFiles: 10\ngc:\n  dryRun: true\n"
	for name, content := range map[string]string{
		"plain":        plain,
		"header":       "apiVersion: config.sweepd.io/v1alpha1\nkind: AgentConfiguration\n" + plain,
		"BOM":          "\ufeff" + plain,
		"UTF-16":       "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"CRLF":         strings.ReplaceAll(plain, "\n", "\r\n"),
		"comments":     "# Mine.\n" + strings.ReplaceAll(plain, "\n", " # why\n"),
		"markers":      "---\n" + plain + "---\n",
		"quoted":       `{containerLogMaxSize: "20971520", containerLogMaxFiles: "10", gc: {dryRun: "true"}}`,
		"leading zero": "{containerLogMaxSize: 20Mi, containerLogMaxFiles: 010, gc: {dryRun: yes}}",
		"JSON":         "\ufeff{\r\n\t\"containerLogMaxSize\":2.097152e+07,\r\n\t\"containerLogMaxFiles\":10.0,\r\n\t\"gc\":{\"dryRun\":true}\r\n}",
		"JSON escapes": `{"containerLogMaxSize":"20\u004di","containerLogMaxFiles":10,"gc":{"dryRun":true},"podLogsDir":"\/var\/log\/pods"}`,
	} {
		wantAgent(t, name, agentFile, content, want)
	}
}

func TestNullAndEmptyTakeTheDefault(t *testing.T) {
	for _, content := range []string{
		"", "# Nothing.\n", "---\n", "{}", "null", "kind:\napiVersion: ''", "archive:\ngc: {}\nreport: ~",
		`{containerLogMaxSize: null, containerLogMaxFiles: "", podLogsDir: " ", archive: {maxSize: ~}}`,
	} {
		wantAgent(t, content, agentFile, content, DefaultAgent())
	}
}

func TestZeroMeansOff(t *testing.T) {
	want := DefaultAgent()
	want.ContainerLogCompressionLevel, want.ContainerLogCompressDelay, want.Archive.MaxSize = new(0), 0, 0
	want.GC.Interval, want.Report.Interval, want.MetricsBindAddress = 0, 0, "0"
	wantAgent(t, "zeros", agentFile, `{containerLogCompressionLevel: 0, containerLogCompressDelay: 0s, containerLogMaxAge: 0, nodeLogMinFree: 0%,
		archive: {maxSize: 0}, gc: {interval: 0}, report: {interval: "0"}, metricsBindAddress: 0}`, want)
}

func TestKubeletConfiguration(t *testing.T) {
	want := DefaultAgent()
	want.ContainerLogMaxSize, want.ContainerLogMaxFiles, want.ContainerLogMaxWorkers = new(50*units.Mi), new(7), 2
	want.ContainerLogMonitorInterval = units.Duration(30 * time.Second)
	want.ContainerRuntimeEndpoint, want.PodLogsDir = "unix:///run/crio/crio.sock", "/data/pods"
	content, err := os.ReadFile("testdata/kubelet.yaml")
	program.Must(t, err)
	wantAgent(t, "kubelet.yaml", agentFile, string(content), want)
}

func TestErrorsNameTheFieldAndTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"containerLogMonitorPeriod: 5s":       "f:1: containerLogMonitorPeriod: unknown key: did you mean containerLogMonitorInterval",
		"ContainerLogMaxSize: 1Mi":            "did you mean containerLogMaxSize",
		"archive:\n  ttls: 1h":                "f:2: archive.ttls: unknown key: did you mean ttl",
		"archive:\nttl: 1h":                   "did you mean ttl under archive",
		"gc.dryRun: true":                     "did you mean dryRun under gc",
		"gc: {}\ngc: {}":                      "f:2: gc: is set twice, first on line 1",
		"gc: true":                            "gc: must be a map with the keys interval, minAge, dryRun",
		"gc: {dryRun: maybe}":                 `gc.dryRun: "maybe" is neither true nor false`,
		"podLogsDir: [/a]":                    "podLogsDir: must be a single value",
		"podLogsDir: pods":                    "podLogsDir: must be an absolute path",
		"podLogsDir: /var/..":                 "podLogsDir: must be an absolute path other than /",
		"archive: {dir: /var/log/pods/a}":     "archive.dir: must be outside podLogsDir",
		"containerLogMaxSize: 10MB":           "containerLogMaxSize: \"10MB\": MB is not a Kubernetes unit: did you mean 10Mi",
		"containerLogMaxSize: 10m":            "a thousandth",
		"containerLogMaxSize: 10":             "10 bytes",
		"containerLogMaxSize: 0":              "containerLogMaxSize: must be 1Ki or more",
		"containerLogMaxFiles: 1":             "containerLogMaxFiles: must be 2 or more",
		"containerLogMaxFiles: 2.5":           "not a whole number",
		"containerLogMaxFiles: 1e12":          "not a whole number",
		"containerLogMaxWorkers: 0":           "containerLogMaxWorkers: must be from 1",
		"containerLogMonitorInterval: 4ms":    "must be 5ms or more",
		"containerLogMonitorInterval: 10":     "has no unit",
		"containerLogCompressionLevel: 10":    "must be from 1 to 9",
		"containerLogMaxAge: 5ms":             "containerLogMaxAge: must be 1s or more",
		"containerLogMaxFilesCeiling: -1":     "at least containerLogMaxFiles (2)",
		"containerRuntimeEndpoint: tcp://a":   "not a Unix socket",
		"metricsBindAddress: 9763":            "not HOST:PORT",
		"tlsCertFile: /a":                     "tlsPrivateKeyFile: is needed with tlsCertFile",
		"logging: {format: xml}":              "logging.format: must be text or json",
		"apiVersion: v1":                      "apiVersion: must be config.sweepd.io/v1alpha1",
		"kind: ControllerConfiguration\na: b": "kind: this program reads AgentConfiguration, not ControllerConfiguration",
		"gc: {}\n---\nreport: {}":             "a second document starts on line 3",
		"containerLogMaxSize=10Mi":            "expected settings in the form",
		"gc:\n\tdryRun: true":                 "has tabs",
		"gc:\u00a0{}\nreport: {}":             "no-break spaces",
		"```yaml\ngc: {}\n```":                "Markdown code fence",
		"// Mine\n{\n\"gc\": {}}":             "comments start with #",

		"{containerLogMaxSize: 10Mi, containerLogMaxSizeCeiling: 1Mi}": "at least containerLogMaxSize (10Mi)",
	} {
		_, err := agentFile.Parse([]byte(content))
		if got, _ := errors.AsType[*Error](err); got == nil || len(got.Problems) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want only %q", content, err, want)
		}
	}
}

func TestAllErrorsComeAtOnce(t *testing.T) {
	_, err := agentFile.Parse([]byte("containerLogMaxFiles: 1\nbogus: 1\ncontainerLogMaxSize: 10MB\narchive:\n  ttl: 1 fortnight\n  dir: here\n"))
	got, _ := errors.AsType[*Error](err)
	want := &Error{Path: "f", Problems: []Problem{
		{Field: "containerLogMaxFiles", Line: 1}, {Field: "bogus", Line: 2}, {Field: "containerLogMaxSize", Line: 3}, {Field: "archive.ttl", Line: 5}, {Field: "archive.dir", Line: 6},
	}}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Problem{}, "Detail")); diff != "" {
		t.Error(diff)
	}
}

func TestFlagsWinOverTheFile(t *testing.T) {
	source, want := agentFile, DefaultAgent()
	want.ContainerLogMaxFiles, want.Archive.TTL, want.Archive.Dir = new(9), units.Duration(time.Hour), "/kept"
	source.Overrides = []Override{{Flag: "files", Field: "containerLogMaxFiles", Value: "9"}, {Flag: "ttl", Field: "archive.ttl", Value: "1h"}}
	const content = "{containerLogMaxFiles: 3, archive: {ttl: 1m, dir: /kept}}"
	wantAgent(t, "flags", source, content, want)

	for value, want := range map[string]string{"1": "--files: must be 2 or more", "many": `--files: "many" is not`} {
		source.Overrides[0].Value = value
		if _, err := source.Parse([]byte(content)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestUnreadableFiles(t *testing.T) {
	dir := t.TempDir()
	program.Must(t, os.WriteFile(filepath.Join(dir, "large"), bytes.Repeat([]byte("#"), 1<<20+1), 0o600))
	for name, want := range map[string]string{"large": "larger than 1 MiB", "absent": "no such file", ".": "is a directory"} {
		_, err := Source[Agent]{Defaults: DefaultAgent, Path: filepath.Join(dir, name)}.Load()
		if _, isConfig := errors.AsType[*Error](err); !isConfig || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

// FuzzParse holds that no file causes a panic, and that accepted settings are written in a form that reads back.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "nodeLogMinFree: 2.5%\narchive: {ttl: 1w, maxSize: 1500M}", "gc: &a {interval: 1s}\nreport: *a", "gc: &a {interval: *a}", "nodeLogMaxSize: 0.5Ki"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if settings, err := agentFile.Parse(content); err == nil {
			var written strings.Builder
			program.Must(t, Format(&written, settings))
			wantAgent(t, written.String(), agentFile, written.String(), settings)
		}
	})
}
