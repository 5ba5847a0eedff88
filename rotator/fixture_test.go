package rotator

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/goleak"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/daemon"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

const (
	testLimit = 64 << 10
	waitLimit = 30 * time.Second
)

func TestMain(m *testing.M) {
	// Most tests wait for timers, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// fixture is a rotator on the embedded runtime. It never resyncs unless a test
// asks for that, so whatever it does in time, it does by watches and timers.
type fixture struct {
	*testing.T
	flavour  embedded.Flavour
	runtime  *embedded.Runtime
	options  config.Rotation
	shared   Shared
	registry *prometheus.Registry
	log      program.Buffer
	before   func(step string) error

	rotator *Rotator
	// kill cuts the rotator off from the runtime, and stop waits for it to end.
	kill, stop func()

	mu      sync.Mutex
	notices []notice
}

type notice struct {
	Pod             cri.Pod
	Reason, Message string
}

func newFixture(t *testing.T, flavour embedded.Flavour) *fixture {
	f := &fixture{T: t, flavour: flavour, runtime: embedded.Start(t, flavour), registry: prometheus.NewRegistry(), stop: func() {}}
	f.options = config.Rotation{PodLogsDir: f.runtime.PodLogs, MonitorInterval: time.Hour, Workers: 2, LoudAfter: 30 * time.Second}
	f.options.MaxSize, f.options.MaxFiles = testLimit, 1000
	sink := daemon.NewLogSink(&f.log)
	sink.Configure("text", 1) // A rare failure must be explained by its one run.
	f.shared = Shared{
		Log: sink.Logger(), Metrics: NewMetrics(f.registry),
		Notify: func(pod cri.Pod, reason telemetry.Reason, message string) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.notices = append(f.notices, notice{pod, string(reason), message})
		},
	}
	t.Cleanup(func() {
		if f.stop(); t.Failed() {
			t.Log(f.log.String())
		}
	})
	return f
}

// parallel is newFixture for a test that runs beside others.
func parallel(t *testing.T) *fixture {
	t.Parallel()
	return newFixture(t, embedded.Containerd)
}

// eachFlavour runs a test on each runtime that can reopen a log.
func eachFlavour(t *testing.T, test func(f *fixture)) {
	t.Parallel()
	for _, flavour := range []embedded.Flavour{embedded.Containerd, embedded.CRIO} {
		t.Run(string(flavour), func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, flavour))
		})
	}
}

func (f *fixture) launch() {
	f.Helper()
	client, err := cri.New(cri.Options{Endpoint: f.runtime.Socket})
	program.Must(f, err)
	r := newRotator(client, f.options, f.shared, logdir.Root{Path: f.options.PodLogsDir, Before: f.before})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	f.rotator = r
	f.kill = func() { _ = client.Close() }
	f.stop = func() {
		cancel()
		running.Wait()
		_ = client.Close()
	}
	running.Go(func() { r.Run(ctx) })
}

func (f *fixture) start() {
	f.Helper()
	f.launch()
	f.await(f.rotator.Ready)
}

func (f *fixture) await(check func() error) {
	f.Helper()
	program.Eventually(f, waitLimit, check)
}

func (f *fixture) page() string {
	recorder := httptest.NewRecorder()
	promhttp.HandlerFor(f.registry, promhttp.HandlerOpts{}).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/", nil))
	return recorder.Body.String()
}

func (f *fixture) metric(name string, labels ...string) float64 {
	return program.Sum(f.page(), name, labels...)
}

func (f *fixture) awaitMetric(want float64, name string, labels ...string) {
	f.Helper()
	program.AwaitAtLeast(f, waitLimit, f.metric, want, name, labels...)
}

func (f *fixture) wantMetric(want float64, name string, labels ...string) {
	f.Helper()
	if got := f.metric(name, labels...); got != want {
		f.Errorf("%s%s is %g, want %g", name, labels, got, want)
	}
}

func (f *fixture) pod(name string) *embedded.Container {
	return f.runtime.Run(embedded.Spec{Pod: name})
}

func (f *fixture) awaitEmpty(c *embedded.Container) {
	f.Helper()
	c.AwaitEmpty(f)
}

// fill brings about that many rotations, and returns the number of the last line.
func (f *fixture) fill(c *embedded.Container, rotations int) (last int) {
	f.Helper()
	return c.Fill(f, int(f.options.MaxSize), rotations)
}

// rotateByHand does what another rotator would, and returns the file's new path.
func (f *fixture) rotateByHand(c *embedded.Container, stamp string) string {
	f.Helper()
	program.Must(f, os.Rename(c.Path, c.Path+"."+stamp))
	program.Must(f, c.Reopen())
	return c.Path + "." + stamp
}

func (f *fixture) whole(c *embedded.Container) {
	f.Helper()
	lines.AwaitWhole(f, lines.ReadMixed, c.Path, c.Print(0))
}

// shapeOf sums a directory up, with L for a live file or its link in the archive,
// P, G and S for plain, compressed and staged ones, and others by name.
func shapeOf(dir string) string {
	entries, _ := os.ReadDir(dir)
	var shape []string
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == "0.log":
			shape = append(shape, "L")
		case name == logdir.LastName("0.log"):
			shape = slices.Insert(shape, 0, "L")
		case strings.HasPrefix(name, ".0.log.2"):
			shape = append(shape, "S")
		case !strings.HasPrefix(name, "0.log.2") || !entry.Type().IsRegular():
			shape = append(shape, name)
		case strings.HasSuffix(name, ".gz"):
			shape = append(shape, "G")
		default:
			shape = append(shape, "P")
		}
	}
	return strings.Join(shape, " ")
}

func (f *fixture) awaitShape(c *embedded.Container, want string) {
	f.Helper()
	f.awaitShapeOf(filepath.Dir(c.Path), want)
}

func (f *fixture) awaitShapeOf(dir, want string) {
	f.Helper()
	f.await(func() error {
		if got := shapeOf(dir); got != want {
			return fmt.Errorf("%s holds %q, want %q", dir, got, want)
		}
		return nil
	})
}

func (f *fixture) awaitNotice(pod, reason, text string) {
	f.Helper()
	f.await(func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if !slices.ContainsFunc(f.notices, func(n notice) bool {
			return n.Pod.Name == pod && n.Reason == reason && strings.Contains(n.Message, text)
		}) {
			return fmt.Errorf("no %s notice with %q for %s in %+v", reason, text, pod, f.notices)
		}
		return nil
	})
}

// awaitState waits until the container is tracked, and check accepts its state.
func (f *fixture) awaitState(c *embedded.Container, what string, check func(tracker.State) bool) {
	f.Helper()
	f.await(func() error {
		tracked := f.rotator.node.Index.Get(c.ID)
		if tracked == nil {
			return errors.New("the container is not tracked")
		}
		if state := tracked.State(); !check(state) {
			return fmt.Errorf("the container is not %s: %+v", what, state)
		}
		return nil
	})
}

// awaitAsleep waits until the container is on a watch, and none is on a timer.
func (f *fixture) awaitAsleep(c *embedded.Container) {
	f.Helper()
	f.awaitState(c, "asleep", func(state tracker.State) bool {
		return state.Phase != tracker.Rotating && !state.NeedsInspection(time.Now()) && f.rotator.monitor.Polled() == 0
	})
}

// reconfigure applies f.options to the running rotator.
func (f *fixture) reconfigure() { f.rotator.Reconfigure(f.options) }
