package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
)

func TestEachHelpHasAnExample(t *testing.T) {
	root := newCommand()
	for _, command := range append(root.Commands(), root) {
		if !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has none", command.CommandPath())
		}
	}
}

// Building it for each system would take minutes, and these are the packages that would fail there.
func TestThePluginLinksNothingOfTheNode(t *testing.T) {
	ofLinux := regexp.MustCompile(`(?m)^github\.com/sweepd/sweepd/(cri|rotator|agent|logstore/(logdir|archive|history)).*$`)
	if found := ofLinux.FindAllString(program.Run(t, "go", "list", "-deps", "."), -1); len(found) > 0 {
		t.Errorf("these build only for Linux: %s", found)
	}
	if !ofLinux.MatchString(program.Run(t, "go", "list", "-deps", "../sweepd")) {
		t.Error("the pattern misses them in the agent too")
	}
}

func TestThePodsExitIsTheOneThatMatters(t *testing.T) {
	exited := func(name string, code int, second int64) logapi.Container {
		run := podinfo.Run{ExitCode: &code, Reason: name, Finished: time.Unix(second, 0)}
		return logapi.Container{Name: name, Runs: []logapi.Run{{Run: run}}}
	}
	for _, test := range []struct {
		containers []logapi.Container
		want       string
	}{
		{[]logapi.Container{exited("init", 1, 1), {Name: "main"}}, "init"},
		{[]logapi.Container{exited("init", 0, 1), {Name: "main"}}, ""},
		{[]logapi.Container{exited("sidecar", 143, 3), exited("main", 0, 2)}, "main"},
		{[]logapi.Container{exited("helper", 1, 1), exited("main", 0, 2)}, "helper"},
		{[]logapi.Container{exited("helper", 1, 1), exited("main", 2, 2)}, "main"},
	} {
		if got := (logapi.Pod{DefaultContainer: "main", Containers: test.containers}).Outcome().Reason; got != test.want {
			t.Errorf("got the exit of %q, want that of %q", got, test.want)
		}
	}
}

func TestTopByNodeShowsAFloodFirstAndWhatFillsEachDisk(t *testing.T) {
	container := func(rate int64, loud bool) logapi.Container {
		return logapi.Container{BytesPerSecond: rate, Loud: loud, Runs: []logapi.Run{{Files: 1, DiskBytes: 100}}}
	}
	usages := sumUp([]logapi.Pod{
		{Node: "fast", Containers: []logapi.Container{container(900, false)}},
		{Node: "paused", Containers: []logapi.Container{container(0, true), container(5, false)}},
		{Node: "silent", Containers: []logapi.Container{container(0, false)}},
	}, "node")
	usages[0].Disk = &logapi.Disk{
		SizeBytes: 900, UsedBytes: 800, LogBytes: 300, OtherBytes: 450,
		WritableLayers: &logapi.DiskPart{Bytes: 50, Filesystem: logapi.SameFilesystem}, Images: &logapi.DiskPart{Bytes: 70, Filesystem: logapi.SeparateFilesystem},
	}
	usages[1].Disk = &logapi.Disk{SizeBytes: 900, UsedBytes: 400, LogBytes: 100, OtherBytes: 300}
	var out strings.Builder
	names, rows := topTable(usages, "node", false)
	program.Must(t, writeTable(&out, names, rows))
	const want = `NODE     RATE     LOUD   FILES   ON DISK   HISTORY   DISK USED   LOGS   WRITABLE   IMAGES            OTHER   READERS   LAG
paused   5B/s     yes    2       200B      -         800B/900B   300B   50B        70B(other-disk)   450B    -         -
fast     900B/s   -      1       100B      -         400B/900B   100B   ?          ?                 300B    -         -
silent   0B/s     -      1       100B      -         -           -      -          -                 -       -         -
`
	if out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
}

func TestTopAddsUpEachReadersLag(t *testing.T) {
	container := func(readers ...logapi.Reader) logapi.Container {
		return logapi.Container{Readers: readers, Runs: []logapi.Run{{Files: 1, DiskBytes: 100}}}
	}
	lagging := func(name string, bytes int64) logapi.Reader { return logapi.Reader{Name: name, LagBytes: &bytes} }
	usages := sumUp([]logapi.Pod{
		{Name: "a", Node: "n", Containers: []logapi.Container{container(lagging("kubelet", 1500), lagging("logs/otel", 1024)), container(lagging("logs/otel", 1024))}},
		{Name: "b", Node: "n", Containers: []logapi.Container{container(logapi.Reader{Name: "unknown"}, lagging("\x1b[2J", 0))}},
	}, "pod")
	var out strings.Builder
	names, rows := topTable(usages, "pod", false)
	program.Must(t, writeTable(&out, names, rows))
	const want = `POD   NODE   RATE   LOUD   FILES   ON DISK   HISTORY   READERS             LAG
a     n      0B/s   -      2       200B      -         logs/otel,kubelet   2.0Ki,1.5Ki
b     n      0B/s   -      1       100B      -         \u001b[2J,unknown   0B,?
`
	if out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
}

func TestDoctorSaysEachThingOnce(t *testing.T) {
	full := func(message string) logapi.Finding {
		return logapi.Finding{Check: "space", Severity: "fault", Message: message, Remedy: "Free some"}
	}
	var out strings.Builder
	program.Must(t, writeCheckups(&out, []logapi.DoctorReport{
		{Node: "a", Findings: []logapi.Finding{{Check: "readers", Severity: "warning", Message: "\x1b[2J", Remedy: "Wait"}}},
		{Node: "b", Findings: []logapi.Finding{full("1Mi is free")}},
		{Node: "c", Findings: []logapi.Finding{full("2Mi is free")}},
		{Node: "d", Findings: []logapi.Finding{{Check: "space", Severity: "ok"}}},
	}, 1))
	const want = `fault: space, on b, c
  b: 1Mi is free
  To mend it: Free some

warning: readers, on a
  a: \u001b[2J
  To mend it: Wait

Nodes: 1 healthy, 1 with warnings, 2 with faults, 1 not checked
`
	if out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
}

func TestAKubeconfigWithOIDCSendsItsToken(t *testing.T) {
	claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(time.Hour).Unix()))
	token := "e30." + claims + ".made-up"
	var sent program.Buffer
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(&sent, r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "config")
	program.Must(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `
current-context: c
clusters: [{name: c, cluster: {server: %[1]q, insecure-skip-tls-verify: true}}]
contexts: [{name: c, context: {cluster: c, user: u}}]
users: [{name: u, user: {auth-provider: {name: oidc, config: {client-id: cli, idp-issuer-url: %[1]q, id-token: %[2]q}}}}]
`, server.URL, token), 0o600))
	root := newCommand()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs([]string{"pods", "--kubeconfig", kubeconfig})
	if err := root.Execute(); sent.String() != "Bearer "+token+"\n" {
		t.Errorf("it sent %q: %v", &sent, err)
	}
}
