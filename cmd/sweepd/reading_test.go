package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

func wantWhole(t *testing.T, name, output string, count int) {
	t.Helper()
	var tally lines.Tally
	fmt.Fprint(&tally, output)
	if err := tally.Whole(count); err != nil {
		t.Errorf("%s: %v", name, err)
	}
}

func TestLogsGivesEveryLineOnce(t *testing.T) {
	h := newHost(t, "containerLogMaxSize: 64Ki\ncontainerLogMaxFiles: 1000\ncontainerLogCompressDelay: 0s")
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	agent := h.agent("")
	c.Print(1)
	follower, followed := h.start("logs default/web -f")
	followed.Await(t, "seq=1 ")
	h.fill(c, 50)
	// This one lags, so that files are compressed before it gets to them.
	follower.Signal(syscall.SIGSTOP)
	h.fill(c, 10)
	follower.Signal(syscall.SIGCONT)
	h.fill(c, 40)
	count := c.Print(1000)
	c.Exit(0)
	if status := follower.Wait(); status != 0 {
		t.Errorf("-f: exit status %d: %s", status, &follower.Log)
	}
	wantWhole(t, "-f", followed.String(), count)
	agent.AwaitMetric(100, "sweepd_rotations_total")
	output, _ := h.run(0, "logs default/web")
	wantWhole(t, "from the files", output, count)

	h.runtime.Run(embedded.Spec{Pod: "web", Attempt: 1})
	output, _ = h.run(0, "logs default/web --previous")
	wantWhole(t, "--previous", output, count)

	// The live file is linked last.
	program.Eventually(t, time.Minute, func() error {
		live, _ := os.Stat(c.Path)
		linked, err := os.Stat(filepath.Join(h.archive, "v1/default_web_uid-web/main/0/0.log.99991231-235959_999"))
		if err == nil && !os.SameFile(live, linked) {
			err = os.ErrNotExist
		}
		return err
	})
	agent.Stop(syscall.SIGTERM)
	h.runtime.DeletePod(c)
	output, _ = h.run(0, "logs default/web --run 0 -f")
	wantWhole(t, "from the archive", output, count)
}

func TestFollowingGoesOnWithoutTheRuntime(t *testing.T) {
	h := newHost(t, "")
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	h.runtime.Halt()
	c.Write("stdout", []byte("old\nrecent\n"))
	follower, out := h.start("logs default/web -f --tail 1")
	out.Await(t, "recent\n")
	c.Write("stderr", []byte("new\n"))
	out.Await(t, "new\n")
	if status := follower.Stop(syscall.SIGINT); status != 0 || out.String() != "recent\nnew\n" {
		t.Errorf("exit status %d, %q, %q", status, out, &follower.Log)
	}
}

func TestLogsReadsTheFrozenArchive(t *testing.T) {
	h := newHost(t, "")
	program.Must(t, os.CopyFS(h.archive, os.DirFS("../../logstore/archive/testdata")))
	const want = "rotated by the kubelet\nrotated by sweepd\nsplit across files\nlast of run 0\nrun 1\n"
	if got, _ := h.run(0, "logs shop/web-0 --all-runs"); got != want {
		t.Errorf("got %q", got)
	}

	damaged := filepath.Join(h.archive, "v1/shop_web-0_6f1c2a9e/app/1/1.log.20260102-030600_000.gz")
	program.Must(t, os.WriteFile(damaged, []byte("not what its name says"), 0o600))
	if got, said := h.run(1, "logs shop/web-0 --all-runs"); got != want || !strings.Contains(said, damaged+" is damaged") {
		t.Errorf("got %q and %q", got, said)
	}
}

func TestStatus(t *testing.T) {
	h := newHost(t, "containerLogMaxSizeCeiling: 50Mi")
	if got, _ := h.run(0, "status -o json"); !strings.Contains(got, `"containers": [],`) {
		t.Errorf("an empty node gives %s", got)
	}
	quiet := h.runtime.Run(embedded.Spec{Pod: "quiet"})
	quiet.Print(1 << 20)
	quiet.Exit(0)
	loud := h.runtime.Run(embedded.Spec{
		Pod: "loud", Annotations: map[string]string{"sweepd.io/log-max-size": "1Gi"}, Command: []string{"sh", "-c", "while echo hello; do sleep 0.02; done"},
	})
	loud.Write("stdout", []byte("first\n"))

	table, said := h.run(0, "status --container-log-max-size 20Mi")
	if !regexp.MustCompile(`HISTORY +READERS +LAG\ndefault/loud +main +running +[1-9]\S*/s +\S+/50Mi +1 .*\ndefault/quiet +main +exited +0B/s +1.0Mi/20Mi +1 +1.0Mi +\d+s +- +-\n\nTotal: 2 containers`).MatchString(table) || said != "" {
		t.Errorf("got\n%s%s", table, said)
	}

	if !strings.Contains(table, " used: logs 1.0Mi, writable layers 128.0Ki, images 3.0Mi, other ") {
		t.Errorf("the disk is not accounted for:\n%s", table)
	}

	h.runtime.Halt()
	output, said := h.run(0, "status -o json")
	var got struct {
		Containers []map[string]json.RawMessage
		Totals     map[string]json.RawMessage
		Disk       map[string]json.RawMessage
	}
	program.Must(t, json.Unmarshal([]byte(output), &got))
	keys := fmt.Sprint(slices.Sorted(maps.Keys(got.Containers[0])), slices.Sorted(maps.Keys(got.Totals)))
	const promised = "[archiveBytes bytesPerSecond container diskBytes files limitBytes liveBytes namespace oldest pod podUID state] " +
		"[archiveBytes budgetBytes bytesPerSecond containers diskBytes files filesystemBytes freeBytes]"
	if keys != promised || string(got.Containers[0]["state"]) != `"unknown"` || !strings.Contains(said, "states and the pods' own limits are unknown") {
		t.Errorf("without the runtime, got %s%s", output, said)
	}
	keys = fmt.Sprint(slices.Sorted(maps.Keys(got.Disk)))
	if keys != "[freeBytes logBytes otherBytes problem sizeBytes usedBytes]" || !strings.Contains(said, "the runtime gave no figures") {
		t.Errorf("without the runtime, the disk has %s, and it said %s", keys, said)
	}

	loud.Stop()
	program.Must(t, os.RemoveAll(h.runtime.PodLogs))
	if _, said := h.run(1, "status"); !strings.Contains(said, "podLogsDir") {
		t.Errorf("without podLogsDir, got %q", said)
	}
}

func TestStatusShowsTheReadersAndTheLimitThatTheAgentHas(t *testing.T) {
	h := newHost(t, "containerLogMaxSize: 64Ki")
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	h.agent("")
	h.fill(c, 1)
	c.Print(1000)
	// It has the log open, and never reads.
	program.Start(t, "sh", "-c", `exec sleep 1000 <"$0"`, c.Path)

	// This file lacks the agent's limit.
	asking := *h
	asking.config = filepath.Join(h.dir, "asking.yaml")
	program.Must(t, os.WriteFile(asking.config, fmt.Appendf(nil, "%s\narchive: {dir: %s}", h.runtime.Settings(), h.archive), 0o600))
	program.Eventually(t, time.Minute, func() error {
		c.Print(100)
		if table, _ := asking.run(0, "status"); !regexp.MustCompile(`/64Ki .* sleep +[1-9]\S*\n`).MatchString(table) {
			return errors.New(table)
		}
		return nil
	})
	program.Eventually(t, time.Minute, func() error {
		output, _ := asking.run(0, "status -o json")
		const want = `"readers":\{"count":1,"lagging":true,"list":\[\{"name":"sleep","lagBytes":[1-9]\d*}]}`
		if !regexp.MustCompile(want).MatchString(strings.Join(strings.Fields(output), "")) {
			return errors.New(output)
		}
		return nil
	})
}
