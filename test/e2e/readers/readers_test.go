//go:build e2e

// Package readers holds the chart's agent to what real log collectors deliver, beside a kubelet at its defaults.
package readers

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

const (
	limit = 10 << 20
	total = 5 * limit
	// early lines are printed before the load, so that every reader has the file open when it starts.
	early = 20
)

func TestMain(m *testing.M) {
	cluster.Enter("")
	os.Exit(m.Run())
}

func TestRealReadersMissNothingHealthyOrPaused(t *testing.T) {
	readers.Build(t)
	chart.Install(t, "{}")
	agent := chart.Pods(t, chart.Agent)[0]
	defer func() {
		if t.Failed() {
			t.Logf("the agent said:\n%s", chart.Kubectl(t, "logs", agent.Name))
		}
	}()

	// The agent expects the node's collectors to find each new container, and these read one each. So the containers come first.
	orders, payments, audit, followed := loadOf("orders", 2), loadOf("payments", 2), loadOf("audit", 3), loadOf("followed", 3)
	asked := cluster.Load{Name: "asked", Args: []string{"-rate=1", "-for=30s"}, Held: true}
	cluster.StartLoads(t, orders, payments, audit, followed, asked)
	readers.LoadImage(t) // That takes both cores, so no load may be writing yet.
	program.Together(t, map[string]func(*testing.T){
		"a collector in a pod, through an outage and a restart": func(t *testing.T) { testCollectorInPod(t, orders, agent) },
		"a collector of links, through an outage":               func(t *testing.T) { testCollectorOfLinks(t, payments) },
		"rsyslog, paused just after a rotation":                 func(t *testing.T) { testRsyslog(t, audit) },
		"kubectl logs -f, paused just after a rotation":         func(t *testing.T) { testKubectl(t, followed, orders, payments, audit) },
		"a kubectl logs that has ended is no reader":            func(t *testing.T) { testEndedKubectl(t, asked) },
	})
}

// loadOf takes a rate in MiB/s.
func loadOf(name string, rate int) cluster.Load {
	return cluster.Load{Name: name, Args: []string{fmt.Sprint("-rate=", rate), fmt.Sprint("-early=", early)}, Held: true}
}

func testCollectorInPod(t *testing.T, load cluster.Load, agent chart.Pod) {
	s := watch(t, load)
	s.reader = readers.StartInPod(t, "collector", s.load.Live(t))
	s.stayHealthy(t)

	// Four files fill in the outage, which begins before it has opened the first of them. Its new pod starts at the end of each file.
	s.reader.AwaitRotation()
	s.reader.PauseFor(20 * time.Second)
	s.reader.Await(s.reader.Last() + 1)
	s.reader.AwaitRotation()
	s.reader.Restart(10 * time.Second)
	s.reader.AwaitRotation()
	printed := s.load.Finish(t)

	s.reader.AwaitAll(printed)
	s.wantFewTwice(t)
	s.wantLimitsHeld(t)
	name := fmt.Sprintf("reader=%q", s.reader.Name)
	agent.AwaitMetric(t, 3*limit, "sweepd_catch_up_bytes_total", name)
	if missed := agent.Metric(t, "sweepd_reader_missed_bytes_total", name); missed > 0 {
		t.Errorf("the agent counts %.0f bytes as missed", missed)
	}

	var history lines.Tally
	_, _ = history.Write([]byte(chart.Kubectl(t, "exec", agent.Name, "--", "sweepd", "logs", "default/"+s.load.Name)))
	if history.Fault != nil || history.Last != printed {
		t.Errorf("sweepd logs ends with line %d of %d: %v", history.Last, printed, history.Fault)
	}
	s.awaitCatchUpGone(t)
}

func testCollectorOfLinks(t *testing.T, load cluster.Load) {
	s := watch(t, load)
	s.reader = readers.Start(t, readers.FluentBitImitation, s.load.Live(t), readers.Options{Speed: 10})
	s.stayHealthy(t)
	s.reader.PauseFor(15 * time.Second)
	s.reader.AwaitRotation()

	s.reader.AwaitAll(s.load.Finish(t))
	s.wantFewTwice(t)
	s.wantLimitsHeld(t)
	s.awaitCatchUpGone(t)
}

func testRsyslog(t *testing.T, load cluster.Load) {
	s := watch(t, load)
	s.reader = readers.Start(t, readers.Rsyslog, s.load.Live(t), readers.Options{})
	s.stayHealthy(t)
	s.pauseAfterRotations()

	s.reader.AwaitAllButEndsOfFiles(s.load.Finish(t), limit)
	s.wantFewTwice(t)
	s.wantLimitsHeld(t)
}

// testKubectl starts when the other loads have ended. Beside them, two cores leave the kubelet a megabyte behind, which is no healthy reader.
func testKubectl(t *testing.T, load cluster.Load, others ...cluster.Load) {
	for _, other := range others {
		other.Printed(t)
	}
	s := watch(t, load)
	s.reader = readers.Start(t, readers.Kubectl, s.load.Live(t), readers.Options{})
	s.stayHealthy(t)
	s.pauseAfterRotations()
	s.reader.AwaitWhole(s.load.Finish(t))
}

// testEndedKubectl has a container that is silent at first, and loud later.
func testEndedKubectl(t *testing.T, load cluster.Load) {
	sampler := lines.Sample(t, load.Dir(t))
	time.Sleep(15 * time.Second)
	cluster.Release(t, load)
	time.Sleep(4 * time.Second)
	program.Run(t, "sh", "-c", "kubectl logs asked | (sleep 2; grep -c seq=)")

	load.Printed(t)
	if largest := sampler.Peak().Largest; largest > limit || largest < limit/2 {
		t.Errorf("the largest file was %.2f times the limit", float64(largest)/limit)
	}
}

// subject is a container with one reader.
type subject struct {
	load    cluster.Load
	sampler *lines.Sampler
	reader  *readers.Reader
}

func watch(t *testing.T, load cluster.Load) *subject {
	return &subject{load: load, sampler: lines.Sample(t, load.Dir(t))}
}

// stayHealthy starts the load, and lets the reader follow two rotations.
func (s *subject) stayHealthy(t *testing.T) {
	s.reader.Await(early)
	cluster.Release(t, s.load)
	s.reader.AwaitRotation()
	s.reader.AwaitRotation()
	s.wantLimitsHeld(t)
	if twice := s.reader.Duplicated(); twice > 0 {
		t.Errorf("while healthy, it got %d lines twice", twice)
	}
}

// pauseAfterRotations freezes the reader twice, each time for longer than two files take to fill.
func (s *subject) pauseAfterRotations() {
	for range 2 {
		s.reader.Play(readers.PauseAfterRotation)
		time.Sleep(8 * time.Second)
	}
}

func (s *subject) wantFewTwice(t *testing.T) {
	if twice, all := s.reader.Duplicated(), s.reader.Delivered(); twice >= all/100 {
		t.Errorf("it got %d of %d lines twice", twice, all)
	}
}

func (s *subject) wantLimitsHeld(t *testing.T) {
	t.Helper()
	if peak := s.sampler.Peak(); peak.Largest > limit || peak.Total > total {
		t.Errorf("a file reached %.2f times the limit, and the directory %.2f times the total",
			float64(peak.Largest)/limit, float64(peak.Total)/total)
	}
}

// awaitCatchUpGone waits until only the kubelet's own link is left, and no catch-up file.
func (s *subject) awaitCatchUpGone(t *testing.T) {
	program.Eventually(t, 3*time.Minute, func() error {
		links, _ := filepath.Glob("/var/log/containers/*" + s.load.Name + "_default_*")
		if files := lines.CatchUpFiles(s.load.Dir(t)); len(files) > 0 || len(links) != 1 {
			return fmt.Errorf("there are the catch-up files %v, and the links %v", files, links)
		}
		return nil
	})
}
