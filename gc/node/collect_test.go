package node

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/test/program"
)

const nothing = "0 containers, 0 sandboxes, 0 files, 0 links"

func TestAGonePodGoesOnTheSecondPass(t *testing.T) {
	f := newFixture(t, nil).synced()
	f.background(f.sendEvents)
	info, err := os.Stat(f.finishedPod().Path)
	program.Must(t, err)
	f.passes(1)
	f.expect(wholePod)
	f.passes(1)
	f.expect(nothing)
	f.passes(2)
	for _, kind := range []string{kindContainer, kindSandbox, kindDirectory, kindLink} {
		f.expectMetric(1, "sweepd_gc_deleted_total", `kind="`+kind+`"`)
	}
	f.expectMetric(float64(info.Size()), "sweepd_gc_reclaimed_bytes_total")
	f.expectMetric(1, "sweepd_cri_requests_total", `method="ContainerStatus"`)
	f.expectMetric(2, "sweepd_agent_api_requests_total", `verb="list"`) // The watch's, and one for the pod.
	f.awaitEvent("Container: 1, LogDirectory: 1, LogLink: 1, Sandbox: 1")
}

func TestAFailedPassStartsTheCountAgain(t *testing.T) {
	f := newFixture(t, nil).synced()
	f.finishedPod()
	f.passes(1)
	f.runtime.Halt()
	f.passes(1)
	f.runtime.Serve()
	program.Eventually(t, time.Minute, func() error {
		_, err := f.Inspect(t.Context())
		return err
	})
	f.passes(1)
	f.expect(wholePod)
	f.passes(1)
	f.expect(nothing)
}

func TestADryRunChangesNothing(t *testing.T) {
	f := newFixture(t, func(o *Options) {
		o.DryRun, o.Archive = true, func(string) error { return errors.New("a dry run must not archive") }
	}).synced()
	f.finishedPod()
	f.passes(4)
	f.expect(wholePod)
	f.expectMetric(4, "sweepd_gc_dry_run_total")
	f.expectMetric(0, "sweepd_gc_passes_total", `result="failed"`)
}

func TestOnlyAFreshReadTakesAPodForGone(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{
		"the watch lags": answer(200, `{"kind": "PodList", "items": [{"metadata": {"uid": "`+webUID+`"}}]}`),
		"refused":        answer(403, `{"message": "no"}`),
		"a proxy's 404":  answer(404, "not found"),
		"not a list":     answer(200, `{}`),
		"cut short":      answer(200, `{"kind": "PodList", "items": [`),
		"only one page":  answer(200, `{"kind": "PodList", "metadata": {"continue": "x"}, "items": []}`),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil).synced()
			f.server.fail("/namespaces/default/pods", fault)
			f.finishedPod()
			f.passes(3)
			f.expect(wholePod)
		})
	}
}

func TestAWatchThatFailsTakesNoPodForGone(t *testing.T) {
	for _, test := range []struct {
		request  string
		code     int
		resource string
		reason   string
		message  string
	}{
		{"/api/v1/pods", 403, "pods", "forbidden", "ClusterRole"},
		{"/api/v1/pods", 500, "pods", "unavailable", "keeps trying"},
		{"/api/v1/nodes/", 404, "nodes", "missing", "NODE_NAME"},
	} {
		t.Run(test.reason, func(t *testing.T) {
			f := newFixture(t, nil)
			f.server.fail(test.request, answer(test.code, "{}"))
			f.background(f.watch.Run)
			f.log.Await(t, test.message)
			f.finishedPod()
			f.passes(3)
			f.expect(wholePod)
			f.expectMetric(1, "sweepd_agent_api_problem", `resource="`+test.resource+`"`, `reason="`+test.reason+`"`)

			f.server.fail(test.request, nil)
			f.log.Await(t, "work again")
			f.expectMetric(0, "sweepd_agent_api_problem")
		})
	}
}

func TestWithoutAnAPIServerOnlySupersededRunsGo(t *testing.T) {
	f := newFixture(t, func(o *Options) { o.API = nil })
	first := f.start(0)
	first.Exit(1)
	f.start(1).Exit(1)
	f.start(2)
	stranger := filepath.Join(filepath.Dir(first.Path), "0.log.notes")
	program.Must(t, os.WriteFile(stranger, nil, 0o644))
	program.Must(t, os.WriteFile(first.Path+".20260101-000000_000.gz", nil, 0o644))
	f.passes(2)
	f.expect("2 containers, 1 sandboxes, 3 files, 2 links")
	if _, err := os.Stat(first.Path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the first run's log: %v", err)
	}
}

func TestEachThingIsJudgedAgainJustBefore(t *testing.T) {
	f := newFixture(t, nil).synced()
	f.finishedPod()
	_, items, err := f.look(t.Context())
	program.Must(t, err)
	f.start(1)
	for _, it := range items {
		if outcome, _, err := f.delete(t.Context(), it, &witness{api: f.api}); !it.Delete || outcome != gc.Changed {
			t.Errorf("%+v: outcome %v, %v", it.Finding, outcome, err)
		}
	}
	f.expect("2 containers, 1 sandboxes, 2 files, 2 links")
}

func TestLogsStayUntilTheArchiveHasThem(t *testing.T) {
	archived, broken := filepath.Join(t.TempDir(), "0.log"), true
	f := newFixture(t, func(o *Options) {
		logs := o.PodLogsDir
		o.Archive = func(dir string) error {
			if broken {
				return fs.ErrNotExist
			}
			return os.Link(filepath.Join(logs, dir, "0.log"), archived)
		}
	}).synced()
	f.background(f.sendEvents)
	f.finishedPod()
	f.passes(1 + persistentAfter)
	f.expect("0 containers, 0 sandboxes, 1 files, 1 links")
	(&reporter{Collector: f.Collector}).report(t.Context())
	if status, _ := f.saved(); status.StaleObjects[0].Reason != deleteFailed || !strings.Contains(status.Conditions[2].Message, "archive them first") {
		t.Errorf("%+v", status)
	}
	f.awaitEvent("CollectionFailing")

	broken = false
	f.passes(1)
	f.expect(nothing)
	f.expectMetric(0, "sweepd_gc_reclaimed_bytes_total")
	if text, err := os.ReadFile(archived); !strings.Contains(string(text), "hello") {
		t.Errorf("the archive has %q: %v", text, err)
	}
}

func TestLogsThatAreOpenForWritingStay(t *testing.T) {
	f := newFixture(t, nil).synced()
	writer, err := os.OpenFile(f.finishedPod().Path, os.O_WRONLY, 0)
	program.Must(t, err)
	defer writer.Close()
	f.passes(3)
	f.expect("0 containers, 0 sandboxes, 1 files, 1 links")
}

func TestNothingOutsideThePodsDirectoryIsTouched(t *testing.T) {
	f := newFixture(t, nil).synced()
	outside := t.TempDir()
	kept := []string{
		filepath.Join(outside, "0.log"), filepath.Join(f.runtime.PodLogs, "notes"), filepath.Join(f.surveyor.linksDir, "plain.log"),
		filepath.Join(f.runtime.PodLogs, "default_linked_"+webUID), filepath.Join(f.surveyor.linksDir, "elsewhere.log"),
	}
	podDir := filepath.Dir(filepath.Dir(f.finishedPod().Path))
	program.Must(t, errors.Join(
		os.WriteFile(kept[0], nil, 0o644), os.Mkdir(kept[1], 0o755), os.WriteFile(kept[2], nil, 0o644),
		os.Symlink(outside, kept[3]), os.Symlink(filepath.Join(outside, "absent"), kept[4]), os.Symlink(outside, filepath.Join(podDir, "escape")),
	))
	f.passes(3)
	if _, err := os.Lstat(podDir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the pod's directory: %v", err)
	}
	for _, path := range kept {
		_, err := os.Lstat(path)
		program.Must(t, err)
	}
}
