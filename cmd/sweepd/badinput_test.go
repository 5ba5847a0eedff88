package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/test/program"
)

func writeLog(t *testing.T, dir ...string) {
	t.Helper()
	path := filepath.Join(dir...)
	program.Must(t, os.MkdirAll(path, 0o700))
	program.Must(t, os.WriteFile(filepath.Join(path, "0.log"), []byte("2026-01-01T00:00:00Z stdout F one\n"), 0o600))
}

func TestEscapeCodesInNamesAreShownAsText(t *testing.T) {
	h := newHost(t, "")
	writeLog(t, h.runtime.PodLogs, "default_odd_1", "a\x1b[2J")
	writeLog(t, h.runtime.PodLogs, "default_odd_1", "b\u009b2J")
	program.Must(t, os.WriteFile(filepath.Join(h.dir, "odd.yaml"), []byte(`"\e[2J": 1`), 0o600))
	for line, status := range map[string]int{
		"status": 0, "status -o json": 0, "logs default/odd": 2, "config check odd.yaml": 2, "logs default/\x1b[2J": 1,
	} {
		stdout, stderr := h.run(status, line)
		if all := stdout + stderr; strings.ContainsAny(all, "\x1b\u009b") || !strings.Contains(all, `\u001b[2J`) {
			t.Errorf("sweepd %q printed %q", line, all)
		}
	}
}

func TestManyPodsOfOneNameGiveAShortNote(t *testing.T) {
	h := newHost(t, "")
	for i := range 200 {
		writeLog(t, h.runtime.PodLogs, fmt.Sprintf("default_web_%036d", i), "app")
	}
	if _, stderr := h.run(0, "logs default/web"); !strings.Contains(stderr, "and 189 more") || len(stderr) > 1024 {
		t.Errorf("got %d bytes: %.600s", len(stderr), stderr)
	}
}

func TestAShortIntervalIsWarnedOf(t *testing.T) {
	h := newHost(t, "gc: {interval: 0s}\nreport: {interval: 1ms}")
	const warning = "is raised to 1s"
	if stdout, stderr := h.run(0, "config check config.yaml"); !strings.Contains(stdout, "ok") || !strings.Contains(stderr, warning) {
		t.Errorf("got %q and %q", stdout, stderr)
	}
	h.agent("").Log.Await(t, warning)
}
