package agent

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/test/program"
)

const nothing = "0 containers, 0 sandboxes, 0 files, 0 links"

func TestAGonePodGoesOnTheSecondPass(t *testing.T) {
	f := newFixture(t, nil).synced()
	f.background(f.sendEvents)
	info, err := os.Stat(f.finishedPod().Path)
	program.Must(t, err)
	f.runPasses(1)
	f.expect(wholePod)
	f.runPasses(1)
	f.expect(nothing)
	f.runPasses(2)
	for _, kind := range []string{"Container", "Sandbox", "LogDirectory", "LogLink"} {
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
	f.runPasses(1)
	f.runtime.Halt()
	f.runPasses(1)
	f.runtime.Serve()
	program.Eventually(t, time.Minute, func() error {
		_, err := f.collector.Judge(t.Context())
		return err
	})
	f.runPasses(1)
	f.expect(wholePod)
	f.runPasses(1)
	f.expect(nothing)
}

func TestADryRunChangesNothing(t *testing.T) {
	f := newFixture(t, func(o *options) {
		o.DryRun, o.Archive = true, func(string) error { return errors.New("a dry run must not archive") }
	}).synced()
	f.finishedPod()
	f.runPasses(4)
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
			f.runPasses(3)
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
			f.runPasses(3)
			f.expect(wholePod)
			f.expectMetric(1, "sweepd_agent_api_problem", `resource="`+test.resource+`"`, `reason="`+test.reason+`"`)

			f.server.fail(test.request, nil)
			f.log.Await(t, "work again")
			f.expectMetric(0, "sweepd_agent_api_problem")
		})
	}
}

func TestWithoutAnAPIServerOnlySupersededRunsGo(t *testing.T) {
	f := newFixture(t, nil)
	first := f.start(0)
	first.Exit(1)
	f.start(1).Exit(1)
	f.start(2)
	stranger := filepath.Join(filepath.Dir(first.Path), "0.log.notes")
	program.Must(t, os.WriteFile(stranger, nil, 0o644))
	program.Must(t, os.WriteFile(first.Path+".20260101-000000_000.gz", nil, 0o644))
	f.runPasses(2)
	f.expect("2 containers, 1 sandboxes, 3 files, 2 links")
	if _, err := os.Stat(first.Path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the first run's log: %v", err)
	}
}

// The pod comes back between the pass's survey and its first removal.
func TestEachThingIsJudgedAgainJustBefore(t *testing.T) {
	f := newFixture(t, nil).synced()
	f.finishedPod()
	f.runPasses(1)
	f.server.fail("/namespaces/default/pods", func(w http.ResponseWriter, r *http.Request) {
		f.start(1)
		answer(200, `{"kind": "PodList"}`)(w, r)
	})
	f.runPasses(1)
	f.expect("2 containers, 1 sandboxes, 2 files, 2 links")
	f.expectMetric(0, "sweepd_gc_passes_total", `result="failed"`)
}

func TestRunsThatTheRuntimeLostInARebootStay(t *testing.T) {
	f := newFixture(t, nil)
	for attempt := range 2 {
		lost := f.start(attempt)
		lost.Exit(1)
		program.Must(t, f.client.RemoveContainer(t.Context(), lost.ID))
	}
	f.start(2)
	f.runPasses(3)
	f.expect("1 containers, 1 sandboxes, 3 files, 3 links")
}

func TestASupersededContainerWaitsForItsLogs(t *testing.T) {
	broken := errors.New("the archive is broken")
	f := newFixture(t, func(o *options) { o.Archive = func(string) error { return broken } })
	f.start(0).Exit(1)
	f.start(1).Exit(1)
	f.start(2)
	f.runPasses(3)
	f.expect("3 containers, 1 sandboxes, 3 files, 3 links")
	broken = nil
	f.runPasses(1)
	f.expect("2 containers, 1 sandboxes, 2 files, 2 links")
}

func TestDanglingLinksGoFromLinksDirAndFromTheSibling(t *testing.T) {
	f := newFixture(t, nil).synced()
	sibling := filepath.Join(filepath.Dir(f.runtime.PodLogs), "containers")
	program.Must(t, os.Mkdir(sibling, 0o755))
	for _, dir := range []string{sibling, f.options.LinksDir} {
		program.Must(t, os.Symlink(filepath.Join(f.runtime.PodLogs, "default_web_u/main/0.log"), filepath.Join(dir, "web.log")))
	}
	f.runPasses(2)
	f.expect(nothing)
	f.expectMetric(2, "sweepd_gc_deleted_total", `kind="LogLink"`)
}

func TestLogsStayUntilTheArchiveHasThem(t *testing.T) {
	archived, broken := filepath.Join(t.TempDir(), "0.log"), true
	f := newFixture(t, func(o *options) {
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
	f.runPasses(1 + node.PersistentAfter)
	f.expect("0 containers, 0 sandboxes, 1 files, 1 links")
	f.report()
	if status, _ := f.saved(); status.StaleObjects[0].Reason != "delete_failed" || !strings.Contains(status.Conditions[2].Message, "archive them first") {
		t.Errorf("%+v", status)
	}
	f.awaitEvent("CollectionFailing")

	broken = false
	f.runPasses(1)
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
	f.runPasses(3)
	f.expect("0 containers, 0 sandboxes, 1 files, 1 links")
	f.report()
	if status, _ := f.saved(); status.StaleObjects[0].Reason != "in_use" {
		t.Errorf("the report has %+v", status.StaleObjects)
	}
}

func TestLogsThatAReaderHasOpenDoNotCountAsReclaimed(t *testing.T) {
	f := newFixture(t, nil).synced()
	reader, err := os.Open(f.finishedPod().Path)
	program.Must(t, err)
	defer reader.Close()
	f.runPasses(2)
	f.expect(nothing)
	f.expectMetric(0, "sweepd_gc_reclaimed_bytes_total")
}

func TestNothingOutsideThePodsDirectoryIsTouched(t *testing.T) {
	f := newFixture(t, nil).synced()
	outside := t.TempDir()
	kept := []string{
		filepath.Join(outside, "0.log"), filepath.Join(f.runtime.PodLogs, "notes"), filepath.Join(f.options.LinksDir, "plain.log"),
		filepath.Join(f.runtime.PodLogs, "default_linked_"+webUID), filepath.Join(f.options.LinksDir, "elsewhere.log"),
	}
	podDir := filepath.Dir(filepath.Dir(f.finishedPod().Path))
	program.Must(t, errors.Join(
		os.WriteFile(kept[0], nil, 0o644), os.Mkdir(kept[1], 0o755), os.WriteFile(kept[2], nil, 0o644),
		os.Symlink(outside, kept[3]), os.Symlink(filepath.Join(outside, "absent"), kept[4]), os.Symlink(outside, filepath.Join(podDir, "escape")),
	))
	f.runPasses(3)
	if _, err := os.Lstat(podDir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the pod's directory: %v", err)
	}
	for _, path := range kept {
		_, err := os.Lstat(path)
		program.Must(t, err)
	}
}
