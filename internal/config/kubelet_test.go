package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sweepd/sweepd/test/program"
)

const kubeletHeader = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

// writeFiles fills a new working directory.
func writeFiles(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		program.Must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		program.Must(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

// outcome has 0 for a limit that is unset.
func outcome(settings Agent, err error) string {
	if err != nil {
		return err.Error()
	}
	limits := settings.LogLimits(LogLimits{})
	return fmt.Sprint(limits.MaxSize, " x ", limits.MaxFiles, ", workers ", settings.ContainerLogMaxWorkers)
}

func TestKubeletDropIns(t *testing.T) {
	const header = `"kind":"KubeletConfiguration","apiVersion":"kubelet.config.k8s.io/v1beta1"`
	writeFiles(t, map[string]string{
		"eks/config.json":                   `{` + header + `,"maxPods":58}`,
		"eks/config.json.d/40-nodeadm.conf": `{` + header + `,"containerLogMaxSize":"50Mi","containerLogMaxFiles":10}`,

		"base.yaml":             kubeletHeader + "containerLogMaxSize: 1Mi\ncontainerLogMaxFiles: 3\ncontainerLogMaxWorkers: 2",
		"order/10-first.conf":   kubeletHeader + "containerLogMaxSize: 2Mi\ncontainerLogMaxFiles: 4",
		"order/20-sub/a.conf":   kubeletHeader + "containerLogMaxSize: 3Mi",
		"order/30-ignored.yaml": kubeletHeader + "containerLogMaxSize: 4Mi",
		"null/a.conf":           kubeletHeader + "containerLogMaxFiles: null",
		"none/README":           "",
		"bad/a.conf":            kubeletHeader + "containerLogMaxFiles: 1",
		"foreign/a.conf":        "containerLogMaxFiles: 9",

		"own.yaml":              "containerLogMaxFiles: 6",
		"own.yaml.d/a.conf":     kubeletHeader + "containerLogMaxFiles: 9",
		"configz.json":          `{"kubeletconfig":{"containerLogMaxSize":"50M","containerLogMaxFiles":8,"logging":{"flushFrequency":"5s"}}}`,
		"configz.json.d/a.conf": kubeletHeader + "containerLogMaxFiles: 9",
	})
	for _, test := range []struct{ path, dir, want string }{
		{"eks/config.json", "", "50Mi x 10, workers 4"},
		{"eks/config.json.d", "", "50Mi x 10, workers 4"},
		{"", "eks/config.json.d", "50Mi x 10, workers 4"},
		{"eks/config.json", "none", "0 x 0, workers 4"},
		{"base.yaml", "order", "3Mi x 4, workers 2"},
		{"base.yaml", "null", "1Mi x 0, workers 2"},
		{"own.yaml", "", "0 x 6, workers 4"},
		{"configz.json", "", "50M x 8, workers 4"},
		{"none", "", "none: is a directory that holds none of the kubelet's *.conf files"},
		{"base.yaml", "absent", "absent: no such file"},
		{"base.yaml", "bad", "bad/a.conf:3: containerLogMaxFiles: must be 2 or more"},
		{"foreign", "", "foreign/a.conf: must be of kind KubeletConfiguration"},
		{"own.yaml", "order", "own.yaml: must be of kind KubeletConfiguration"},
	} {
		got := outcome(Source[Agent]{Defaults: DefaultAgent, Path: test.path, DropInDir: test.dir}.Load())
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%q with %q: got %q, want %q", test.path, test.dir, got, test.want)
		}
	}
}

func TestWhatTheKubeletTakesIsTaken(t *testing.T) {
	for content, want := range map[string]string{
		"containerLogMaxFiles: 3\ncontainerLogMaxFiles: 4":      "0 x 4, workers 4",
		"containerLogMaxFiles: 3\n---\nkind: Other\nb: [":       "0 x 3, workers 4",
		"x: &a {containerLogMaxFiles: 7}\n<<: [*a]":             "0 x 7, workers 4",
		"x: &a {containerLogMaxFiles: 7, <<: *a}\n<<: [*a]":     "f: yaml: anchor 'a' value contains itself",
		"maxPods: &n 9\ncontainerLogMaxFiles: *n":               "0 x 9, workers 4",
		"containerLogMaxSize: '-1'":                             "1Ti x 0, workers 4",
		"containerLogMaxSize: 7Ei":                              "1Ti x 0, workers 4",
		"containerLogMaxSize: 10m":                              "0 x 0, workers 4",
		"containerLogMaxSize: '0'":                              "0 x 0, workers 4",
		"containerLogMaxSize: 2048000m":                         "2Ki x 0, workers 4",
		"containerLogMaxSize: ''\ncontainerLogMaxWorkers: 2000": "0 x 0, workers 1024",
		"containerLogMaxSize: 10MB":                             "f:3: containerLogMaxSize: \"10MB\": MB is not",
		"containerLogMaxSize: '1e999999999'":                    "f:3: containerLogMaxSize: \"1e999999999\" is not a size",
	} {
		if got := outcome(agentFile.Parse([]byte(kubeletHeader + content))); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %q, want %q", content, got, want)
		}
	}
}

// watch notes the outcome of each change, until the test ends.
func watch(t *testing.T, source Source[Agent]) *program.Buffer {
	var seen program.Buffer
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		source.Watch(t.Context(), nil, func(settings Agent, err error) { fmt.Fprintln(&seen, outcome(settings, err)) })
	})
	return &seen
}

func TestANewDropInIsNoticed(t *testing.T) {
	writeFiles(t, map[string]string{"kubelet.yaml": kubeletHeader + "containerLogMaxFiles: 3", "kubelet.yaml.d/README": ""})
	seen := watch(t, Source[Agent]{Defaults: DefaultAgent, Path: "kubelet.yaml"})
	seen.Await(t, "0 x 3")
	program.Must(t, os.WriteFile("kubelet.yaml.d/a.conf", []byte(kubeletHeader+"containerLogMaxFiles: 4"), 0o600))
	seen.Await(t, "0 x 4")
}
