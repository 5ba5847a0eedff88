package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

// runJob gives the Job nightly a pod with two containers, and the record that an agent would keep of it.
func (h *host) runJob(pod, text string) {
	h.runtime.Run(embedded.Spec{Pod: pod, Name: "proxy"}).Write("stdout", []byte("proxying\n"))
	h.runtime.Run(embedded.Spec{Pod: pod}).Write("stdout", []byte(text))
	program.Must(h, podinfo.At(h.archive).Save(podinfo.Pod{
		Namespace: "default", Name: pod, UID: "uid-" + pod, DefaultContainer: "main",
		Labels: map[string]string{"pod": pod}, Owners: []podinfo.Owner{{Kind: "Job", Name: "nightly"}},
	}))
}

func TestLogsHasThePluginsFilters(t *testing.T) {
	h := newHost(t, "")
	h.runJob("a", "fine\nTimeout 1\ntimeout 2\n")
	h.runJob("b", "timeout 3\n")
	for _, test := range []struct {
		line           string
		status         int
		stdout, stderr string
	}{
		{"default/a --grep (?i)timeout -e 2", 0, "Timeout 1\n", `Defaulted container "main" out of: main, proxy`},
		{"-n default a -c main --grep imeout --tail 1", 0, "timeout 2\n", ""},
		{"default/a -c main --until 1h", 0, "", ""},
		{"-n default job/nightly --grep timeout", 0, "[pod/a/main] timeout 2\n[pod/b/main] timeout 3\n", "only pods that the archive has recorded"},
		{"-A -l pod=b --all-containers", 0, "[default/pod/b/proxy] proxying\n[default/pod/b/main] timeout 3\n", ""},
		{"default/a -c main -q timeout --tail 1 --before 1", 0, "Timeout 1\ntimeout 2\n", ""},
		{"default/a -c main -q 1 -C 5 --after 0", 0, "fine\nTimeout 1\n", ""},
		{"-n default job/nightly -q timeout --count", 0, "LINES   CONTAINER\n2       pod/a/main\n1       pod/b/main\n3       total\n", ""},
		{"default/a -q took>5ms", 2, "", "at character 6: > needs a number"},
		{"default/a -C 1", 2, "", "need something to match"},
		{"default/a -q a -C 1001", 2, "", "from 0 to 1000"},
		{"default/a --count -f", 2, "", "--count does not go with --follow"},
		{"job/nightly", 1, "", "for a TYPE/NAME, give its namespace with -n"},
		{"-n default job/weekly", 1, "", "no pod of job/weekly in the namespace default has logs"},
		{"default/a --grep (", 2, "", "missing closing )"},
		{"-A -l a==(", 2, "", "the selector"},
		{"default/a -f --until 1h", 2, "", "--follow has no end"},
		{"default/a --since 1h --until 2h", 2, "", "the window ends before it starts"},
	} {
		if stdout, stderr := h.run(test.status, "logs "+test.line); stdout != test.stdout || !strings.Contains(stderr, test.stderr) {
			t.Errorf("%s: got %q and %q", test.line, stdout, stderr)
		}
	}
}

func TestLogsOnATerminal(t *testing.T) {
	h := newHost(t, "")
	h.runJob("a", "\x1b[31mred\x1b]0;title\a\n")
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	program.Must(t, err)
	defer screen.Close()
	program.Must(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	program.Must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	program.Must(t, err)

	command := exec.Command(program.Build(t, "cmd/sweepd"), "logs", "--config", h.config, "default/a", "--prefix")
	command.Env, command.Stdout = []string{}, terminal
	program.Must(t, command.Run())
	program.Must(t, terminal.Close())
	shown, _ := io.ReadAll(screen) // It ends with an error once the other side is closed.
	const want = "m[pod/a/main]\x1b[0m \x1b[31mred\x1b[0m\r\n"
	if got := string(shown); !strings.HasPrefix(got, "\x1b[") || !strings.HasSuffix(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestLogsChoosesPodsAndRunsAsThePluginDoes(t *testing.T) {
	h := newHost(t, "")
	archived, present := h.archive+"/v1/", h.runtime.PodLogs+"/"
	const ended = "-ended-20260102T030405.000Z/"
	for i, file := range [][2]string{
		{archived + "ns_web_u1/app/1" + ended + "1.log", "run1"},
		{present + "ns_web_u1/app/9.log", "run9"}, {present + "ns_web_u1/app/10.log", "run10"},
		{present + "other_web_u2/app/0.log", "other"},
		{present + "ns_duo_u3/app/0.log", "app"}, {present + "ns_duo_u3/proxy/0.log", "proxy"},
		{archived + "ns_db_old/app/0" + ended + "0.log", "old"}, {present + "ns_db_new/app/0.log", "new"},
		{archived + "ns_job_bbb/app/0" + ended + "0.log", "first"}, {archived + "ns_job_aaa/app/0" + ended + "0.log", "second"},
		{archived + "ns_static_hash/app/0" + ended + "0.log", "earliest"}, {archived + "ns_static_hash/app/1-ended-20260102T030406.000Z/1.log", "before"},
		{present + "ns_static_hash/app/0.log", "after"},
		{present + "ns_odd_u4/app/notes.txt", "x"},
	} {
		program.Must(t, os.MkdirAll(filepath.Dir(file[0]), 0o700))
		program.Must(t, os.WriteFile(file[0], fmt.Appendf(nil, "2026-01-02T03:00:%02dZ stdout F %s\n", i, file[1]), 0o600))
	}
	program.Must(t, os.MkdirAll(present+"ns_docker_u5/app", 0o700))
	program.Must(t, os.Symlink(present+"ns_web_u1/app/9.log", present+"ns_docker_u5/app/0.log"))
	for _, test := range []struct {
		line           string
		status         int
		stdout, stderr string
	}{
		{"web", 0, "run10\n", ""},
		{"web -p", 0, "run9\n", ""},
		{"web --all-runs", 0, "run1\nrun9\nrun10\n", ""},
		{"web --run 1", 0, "run1\n", ""},
		{"web --run 2", 2, "", "choose one with --run: 10, 9, 1"},
		{"duo", 2, "", "several containers; choose one with -c: app, proxy"},
		{"duo -c proxy", 0, "proxy\n", ""},
		{"duo -c typo", 2, "", "no container typo; choose one with -c: app, proxy"},
		{"duo -c app -p", 1, "", "no previous run"},
		{"db", 0, "new\n", "--uid chooses an earlier one: old (created 2026-01-02T03:00:06Z)"},
		{"db --uid o", 0, "old\n", ""},
		{"db --uid x", 1, "", "no pod db in the namespace ns"},
		{"job", 0, "second\n", "showing the newest pod named job, aaa; --uid chooses an earlier one: bbb"},
		{"job --uid bbb", 0, "first\n", ""},
		{"static", 0, "after\n", ""},
		{"static -p", 0, "before\n", ""},
		{"static --all-runs", 0, "earliest\nbefore\nafter\n", ""},
		{"we", 1, "", "it may be on another node"},
		{"odd", 1, "", "no pod odd"},
		{"docker", 1, "", "cri-dockerd"},
	} {
		stdout, stderr := h.run(test.status, "logs ns/"+test.line)
		if stdout != test.stdout || !strings.Contains(stderr, test.stderr) || (stderr == "") != (test.stderr == "") {
			t.Errorf("%s: got %q and %q", test.line, stdout, stderr)
		}
	}
}
