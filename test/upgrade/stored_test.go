package upgrade

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
)

// unpack returns a copy of what acaaeb8's agent stored on the test cluster. testdata/freeze made the sample: never change it.
func unpack(t *testing.T) (dir string) {
	dir = t.TempDir()
	program.Run(t, "tar", "--xattrs", "-C", dir, "-xzf", "testdata/acaaeb8.tar.gz")
	return dir
}

func only(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s matches %v: %v", pattern, paths, err)
	}
	return paths[0]
}

func numbers(from, to int) string {
	var text strings.Builder
	for i := from; i <= to; i++ {
		fmt.Fprintln(&text, i)
	}
	return text.String()
}

func TestStoredLogsOpenWhole(t *testing.T) {
	for name, test := range map[string]struct {
		// remove is a directory that would give the same lines.
		remove, args, want, note string
	}{
		"rotated and joined files": {remove: "archive/v1/default_web_*", args: "web", want: numbers(1, 2000)},
		"a running pod's links":    {remove: "pods/default_web_*", args: "web", want: numbers(1, 2000)},
		"a deleted Job":            {args: "job/nightly", want: numbers(1, 1500)},
		"a deleted pod by label":   {args: "-l app=held", want: numbers(1, 1000)},
		"a hold":                   {remove: "archive/v1/default_held_*/held/0-ended-*", args: "held", want: numbers(1, 1000)},
		"a flood's start":          {args: "flood", want: numbers(1, 300) + numbers(18001, 20000), note: "gap in run 0"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := unpack(t)
			if test.remove != "" {
				program.Must(t, os.RemoveAll(only(t, filepath.Join(dir, test.remove))))
			}
			config := filepath.Join(dir, "config.yaml")
			settings := fmt.Sprintf("podLogsDir: %[1]s/pods\narchive:\n  dir: %[1]s/archive\n  ttl: 24h\ncontainerRuntimeEndpoint: /nonexistent/cri.sock\n", dir)
			program.Must(t, os.WriteFile(config, []byte(settings), 0o600))

			args := append([]string{"logs", "--config", config, "-n", "default", "-o", "raw"}, strings.Fields(test.args)...)
			command := exec.Command(program.Build(t, "cmd/sweepd"), args...)
			var notes strings.Builder
			command.Env, command.Stderr = []string{}, &notes
			got, err := command.Output()
			if diff := cmp.Diff(test.want, string(got)); diff != "" || err != nil || !strings.Contains(notes.String(), test.note) {
				t.Errorf("%v: %s\n%s", err, &notes, diff)
			}
		})
	}
}

// wantSameFields compares two JSON texts as YAML, which has its keys in one order.
func wantSameFields(t *testing.T, stored, written []byte) {
	t.Helper()
	want, err := yaml.JSONToYAML(stored)
	program.Must(t, err)
	got, err := yaml.JSONToYAML(written)
	program.Must(t, err)
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("it changed on its way through the agent (-stored +written):\n%s", diff)
	}
}

func TestStoredPodRecordsOpenWhole(t *testing.T) {
	archive := filepath.Join(unpack(t), "archive")
	keys, err := podinfo.At(archive).Keys()
	if err != nil || len(keys) != 4 {
		t.Fatalf("the records are %v: %v", keys, err)
	}
	for _, key := range keys {
		stored, err := os.ReadFile(only(t, archive+"/pods-v1/*"+key.UID+".json"))
		program.Must(t, err)
		pod, err := podinfo.At(archive).Load(key)
		program.Must(t, err)
		written, err := json.Marshal(pod)
		program.Must(t, err)
		wantSameFields(t, stored, written)
	}
}

func TestTheStoredReportOpensWhole(t *testing.T) {
	stored, err := os.ReadFile(filepath.Join(unpack(t), "report.json"))
	program.Must(t, err)
	var report nodeapi.Report
	program.Must(t, json.Unmarshal(stored, &report))
	written, err := json.Marshal(report)
	program.Must(t, err)
	wantSameFields(t, stored, written)
}
