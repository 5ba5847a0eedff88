package config

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

var controllerFile = Source[Controller]{Defaults: DefaultController, Path: "f"}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestAHugeFileGetsAShortErrorForLittleMemory(t *testing.T) {
	aliases := func(anchor string) string {
		return "nodeObjects: {resources: [&a " + anchor + strings.Repeat(", *a", 2000) + "]}"
	}
	for name, c := range map[string]struct{ content, want string }{
		"aliases of a map":  {aliases("{" + numbered("k%d: 1, ", 2000) + "}"), "more than 20000 keys and values"},
		"aliases of a text": {aliases(strings.Repeat("x", 100_000)), "larger than 1 MiB"},
		"a cycle":           {"logging: &a {format: *a}", "with its aliases expanded"},
		"a flat list":       {"a: [" + strings.Repeat("a,", 500_000) + "]", "more than 50000 commas"},
		"a block list":      {"a:\n" + strings.Repeat("-\n", 500_000), "more than 50000 commas"},
		"the most keys":     {"{" + strings.Repeat("a,", 49_000) + "}", "more than 20000 keys and values"},
		"unknown keys":      {numbered("k%d: 1\n", 9000), "and 8980 more"},
		"bad values":        {"expiry: {resources: [" + numbered("X%d, ", 19_000) + "]}", "and 18980 more"},
		"a long key":        {"? " + strings.Repeat("k", 1_000_000) + "\n: 1", "unknown key"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := controllerFile.Parse([]byte(c.content))
		message := fmt.Sprint(err)
		runtime.ReadMemStats(&after)
		if !strings.Contains(message, c.want) || len(message) > 4096 {
			t.Errorf("%s: got %d bytes: %.300s", name, len(message), message)
		}
		if grown := int64(after.HeapSys-before.HeapSys) >> 20; grown > 48 {
			t.Errorf("%s: the heap grew by %d MiB", name, grown)
		}
	}
}

func TestEscapeCodesInKeysAreShownAsText(t *testing.T) {
	_, err := controllerFile.Parse([]byte(`"\e[2J\nx": 1`))
	if want := `f:1: \u001b[2J\u000ax: unknown key`; fmt.Sprint(err) != want {
		t.Errorf("got %q, want %q", err, want)
	}
}

func TestNoOppositeIsSuggested(t *testing.T) {
	for _, content := range []string{
		"includeNamespaces: [a]", "namespaces: [a]", "onlyNamespaces: [a]", "watchNamespaces: [a]", "noDryRun: true",
		"minDeletesPerSecond: 1", "cleanupJobs: {disabled: true}", "cleanupJobs: {disallowedImages: [a]}",
		"cleanupJobs: {blockedImages: [a]}", "expiry: {warnAfter: 1h}", "finishedJobs: {ttlAfterFinished: 1h}",
	} {
		if _, err := controllerFile.Parse([]byte(content)); !strings.HasSuffix(fmt.Sprint(err), ": unknown key") {
			t.Errorf("%s: got %v", content, err)
		}
	}
	for _, key := range []string{"excludedNamespaces", "exludeNamespaces", "exclude_namespace"} {
		if _, err := controllerFile.Parse([]byte(key + ": [a]")); !strings.HasSuffix(fmt.Sprint(err), "did you mean excludeNamespaces") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestPodsThatGoBeforeTheirJobAreWarnedOf(t *testing.T) {
	for content, want := range map[string]int{
		"{}": 0,
		"{finishedPods: {ttlAfterFailed: 3d}, finishedJobs: {ttlAfterFailed: 3d}}": 0,
		"{finishedPods: {ttlAfterFailed: 1d}, finishedJobs: {ttlAfterFailed: 3d}}": 1,
		"finishedPods: {ttlAfterFailed: 1d, ttlAfterSucceeded: 1h}":                2,
		"{finishedPods: {ttlAfterFailed: 9w}, finishedJobs: {ttlAfterFailed: 0}}":  1,
	} {
		settings, err := controllerFile.Parse([]byte(content))
		program.Must(t, err)
		if got := settings.Warnings(); len(got) != want {
			t.Errorf("%s: got %v, want %d warnings", content, got, want)
		}
	}
}

func TestShortIntervalsAreRaisedAndNotRefused(t *testing.T) {
	settings, err := agentFile.Parse([]byte("{gc: {interval: 1ns}, report: {interval: 0}, nodeOverrides: [{nodeSelector: {a: b}, config: {report: {interval: 5ms}}}]}"))
	program.Must(t, err)
	pool := settings.NodeOverrides[0].Config
	if settings.GC.Period() != time.Second || settings.Report.Period() != 0 || pool.Report.Period() != time.Second {
		t.Errorf("the periods are %s, %s and %s", settings.GC.Period(), settings.Report.Period(), pool.Report.Period())
	}
	if got := settings.Warnings(); len(got) != 2 || got[0].Field != "gc.interval" || got[1].Field != "nodeOverrides[0].config.report.interval" {
		t.Errorf("the warnings are %v", got)
	}
}
