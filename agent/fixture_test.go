package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/agent/pods"
	"github.com/sweepd/sweepd/agent/report"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

const webUID = "6f1c1d52-0d1b-4c56-9a57-1f0f3b7a9e01"

var webPod = cri.Pod{Namespace: "default", Name: "web", UID: webUID}

// stagedAPI is an API server with no pods, for the faults that a real one cannot be made to show.
type stagedAPI struct {
	mu sync.Mutex
	// faults replace the answer to the requests whose "METHOD PATH" contains the key.
	faults map[string]http.HandlerFunc
	report []byte
	writes int
	events []string
}

func (a *stagedAPI) fail(pattern string, handler http.HandlerFunc) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.faults[pattern] = handler; handler == nil {
		delete(a.faults, pattern)
	}
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func (a *stagedAPI) route(r *http.Request) http.HandlerFunc {
	body, _ := io.ReadAll(r.Body)
	a.mu.Lock()
	defer a.mu.Unlock()
	for pattern, handler := range a.faults {
		if strings.Contains(r.Method+" "+r.URL.Path, pattern) {
			return handler
		}
	}
	switch path := r.URL.Path; {
	case r.URL.Query().Has("watch"):
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	case strings.HasSuffix(path, "/pods"):
		return answer(200, `{"kind": "PodList", "metadata": {"resourceVersion": "1"}, "items": []}`)
	case strings.HasSuffix(path, "/events"):
		a.events = append(a.events, string(body))
		return answer(201, "{}")
	case path == "/api/v1/nodes/node-a":
		return answer(200, `{"metadata": {"uid": "node-uid"}}`)
	case r.Method != http.MethodGet:
		a.report, a.writes = body, a.writes+1
		return answer(200, `{"metadata": {"name": "node-a", "resourceVersion": "1"}}`)
	case a.report != nil:
		return answer(200, string(a.report))
	}
	return answer(404, "404 page not found")
}

type options struct {
	PodLogsDir, LinksDir string
	DryRun, ObserveOnly  bool
	Archive              func(containerDir string) error
	ReportInterval       time.Duration
}

// fixture is a node with the embedded runtime. Tests call its passes themselves.
type fixture struct {
	t         *testing.T
	options   options
	client    *cri.Client
	api       *nodeapi.Client
	watch     *pods.Watch
	events    *nodeapi.Events
	metrics   *node.Metrics
	collector *node.Collector
	reporter  *report.Reporter
	// agent is what the report is told.
	agent    report.Agent
	runtime  *embedded.Runtime
	server   *stagedAPI
	registry *prometheus.Registry
	log      program.Buffer
}

func newFixture(t *testing.T, adjust func(*options)) *fixture {
	t.Parallel()
	f := &fixture{t: t, runtime: embedded.Start(t, embedded.Containerd), server: &stagedAPI{faults: map[string]http.HandlerFunc{}}, registry: prometheus.NewRegistry()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f.server.route(r)(w, r) }))
	t.Cleanup(server.Close)
	client, err := cri.New(cri.Options{Endpoint: f.runtime.Socket, Metrics: cri.NewMetrics(f.registry)})
	program.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	f.options = options{
		PodLogsDir: f.runtime.PodLogs, LinksDir: t.TempDir(), ReportInterval: time.Nanosecond, Archive: func(string) error { return nil },
	}
	if adjust != nil {
		adjust(&f.options)
	}
	f.api, err = nodeapi.New(&rest.Config{Host: server.URL}, "node-a", slog.New(slog.NewTextHandler(&f.log, nil)), nodeapi.NewMetrics(f.registry))
	program.Must(t, err)
	f.client, f.watch, f.events, f.metrics = client, pods.NewWatch(f.api), nodeapi.NewEvents(), node.NewMetrics(f.registry)
	f.events.SetEnabled(true)
	f.reload()
	return f
}

// reload replaces the collector and the reporter, as a change of their settings does.
func (f *fixture) reload() {
	f.collector = node.New(node.Options{
		Surveyor: node.NewSurveyor(f.client, f.options.PodLogsDir, f.options.LinksDir), Policy: node.Policy{NodeName: "node-a"},
		Pods: f.watch, DryRun: f.options.DryRun, Archive: f.options.Archive,
		Announce: (&agent{Node: &Node{Name: "node-a"}, events: f.events}).announce,
		Log:      slog.New(slog.NewTextHandler(&f.log, nil)), Metrics: f.metrics,
	})
	f.reporter = report.New(report.Options{
		API: f.api, NodeName: "node-a", Events: f.events, Collector: f.collector, Agent: func() report.Agent { return f.agent },
		Interval: f.options.ReportInterval, Collects: true, DryRun: f.options.DryRun, ObserveOnly: f.options.ObserveOnly,
	})
}

func (f *fixture) sendEvents(ctx context.Context) { f.events.Run(ctx, f.api, f.watch) }

func (f *fixture) background(run func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { run(f.t.Context()) })
	f.t.Cleanup(running.Wait)
}

func (f *fixture) synced() *fixture {
	f.background(f.watch.Run)
	program.Eventually(f.t, time.Minute, func() error {
		if f.watch.Pods() == nil {
			return errors.New("the watch is not synced")
		}
		return nil
	})
	return f
}

// start runs a container of the pod web, with a line in its log and a link to that.
func (f *fixture) start(attempt int) *embedded.Container {
	c := f.runtime.Run(embedded.Spec{Pod: "web", UID: webUID, Attempt: attempt})
	c.Write("stdout", []byte("hello\n"))
	program.Must(f.t, os.Symlink(c.Path, filepath.Join(f.options.LinksDir, "web_default_main-"+c.ID+".log")))
	return c
}

func (f *fixture) finishedPod() *embedded.Container {
	c := f.start(0)
	c.Exit(3)
	f.runtime.StopSandbox(c.SandboxID)
	return c
}

func (f *fixture) runPasses(count int) {
	for range count {
		f.collector.Pass(f.t.Context())
	}
}

func (f *fixture) report() { f.reporter.Report(f.t.Context(), time.Now()) }

const wholePod = "1 containers, 1 sandboxes, 1 files, 1 links"

func (f *fixture) expect(want string) {
	f.t.Helper()
	containers, containersErr := f.client.Containers(f.t.Context(), cri.Filter{})
	sandboxes, sandboxesErr := f.client.Sandboxes(f.t.Context(), cri.Filter{})
	files, filesErr := filepath.Glob(f.runtime.PodLogs + "/*/*/*")
	links, linksErr := os.ReadDir(f.options.LinksDir)
	program.Must(f.t, errors.Join(containersErr, sandboxesErr, filesErr, linksErr))
	if got := fmt.Sprintf("%d containers, %d sandboxes, %d files, %d links", len(containers), len(sandboxes), len(files), len(links)); got != want {
		f.t.Fatalf("the node has %s, want %s\n%s", got, want, f.log.String())
	}
}

func (f *fixture) expectMetric(want float64, name string, labels ...string) {
	f.t.Helper()
	page := httptest.NewRecorder()
	promhttp.HandlerFor(f.registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	if got := program.Sum(page.Body.String(), name, labels...); got != want {
		f.t.Errorf("%s%s is %g, want %g", name, labels, got, want)
	}
}

func (f *fixture) saved() (status nodeapi.Status, writes int) {
	f.server.mu.Lock()
	defer f.server.mu.Unlock()
	var saved nodeapi.Report
	program.Must(f.t, json.Unmarshal(f.server.report, &saved))
	return saved.Status, f.server.writes
}

func (f *fixture) awaitEvent(text string) {
	f.t.Helper()
	program.Eventually(f.t, time.Minute, func() error {
		f.server.mu.Lock()
		defer f.server.mu.Unlock()
		if !strings.Contains(strings.Join(f.server.events, ""), text) {
			return fmt.Errorf("no %s in %s", text, f.server.events)
		}
		return nil
	})
}
