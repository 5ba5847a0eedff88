package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/agent/report"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/version"
	"github.com/sweepd/sweepd/rotator"
	"github.com/sweepd/sweepd/test/program"
)

func TestTheReportIsWrittenWhenItsFindingsChange(t *testing.T) {
	f := newFixture(t, nil)
	rotation := &f.agent.Rotation
	f.background(f.sendEvents)
	c, now := f.start(0), time.Now()
	step := func(what string, want int) {
		t.Helper()
		f.reporter.Report(t.Context(), now)
		if _, writes := f.saved(); writes != want {
			t.Fatalf("%s: %d writes, want %d", what, writes, want)
		}
	}
	step("at first", 1)
	c.Print(1000)
	rotation.Containers = make([]rotator.ContainerStatus, 7)
	rotation.Containers[0] = rotator.ContainerStatus{Pod: webPod, Name: "main", BytesPerSecond: 1000}
	step("after a log grew", 1)
	rotation.Containers[0].BytesPerSecond = 1 << 20
	step("after it got loud", 2)
	c.Exit(3)
	step("after an exit", 3)
	rotation.BudgetFailure = errors.New(strings.Repeat("é", 2000))
	step("after a failure", 4)
	now = now.Add(4 * time.Minute)
	step("while it lasts", 4)
	last, _ := f.saved()
	if fresh := last.FreshUntil.Sub(last.UpdatedAt); fresh < 4*time.Minute || fresh > 7*time.Minute {
		t.Errorf("a report is fresh for %s", fresh)
	}
	now = last.FreshUntil.Add(-10 * time.Second)
	step("before it is stale", 5)

	status, _ := f.saved()
	if got := status.FinishedContainers[0]; got.ExitCode != 3 || got.Reason != "Error" || got.LogBytes < 1000 || got.FinishedAt.IsZero() {
		t.Errorf("%+v", got)
	}
	if got := status.Conditions[1]; got.Type != "DiskBudgetMet" || got.Status != "False" || len(got.Message) > 1024 {
		t.Errorf("%+v", got)
	}
	if len(status.LoudestContainers) != 5 || status.LoudestContainersOmitted != 2 {
		t.Errorf("the loudest are %+v and %d more", status.LoudestContainers, status.LoudestContainersOmitted)
	}
	f.awaitEvent("OverBudget")
}

func TestTheReportHasTheLimitsAndTheirSources(t *testing.T) {
	f := newFixture(t, nil)
	for _, test := range []struct {
		limits kubelet.Effective
		want   string
	}{
		{kubelet.Effective{MaxSize: 0, MaxSizeSource: "unknown", MaxFiles: 3, MaxFilesSource: "setting", Problem: "down", Asking: true}, "{0 unknown 3 setting} False AskingKubelet down"},
		{kubelet.Effective{MaxSize: 1024, MaxSizeSource: "setting", MaxFilesSource: "unknown", Problem: "403"}, "{1024 setting 0 unknown} False Unknown 403"},
		{kubelet.Effective{MaxSize: 1024, MaxSizeSource: "setting", MaxFiles: 5, MaxFilesSource: "raised", Problem: "unverified"}, "{1024 setting 5 raised} True Raised unverified"},
		{kubelet.Effective{MaxSize: 2048, MaxSizeSource: "kubelet", MaxFiles: 3, MaxFilesSource: "setting", Problem: ""}, "{2048 kubelet 3 setting} True Known "},
		{kubelet.Effective{MaxSize: 4096, MaxSizeSource: "kubelet", MaxFiles: 3, MaxFilesSource: "setting", Problem: ""}, "{4096 kubelet 3 setting} True Known "},
	} {
		f.agent.Limits = test.limits
		f.reporter.Report(t.Context(), time.Now())
		status, _ := f.saved()
		known := meta.FindStatusCondition(status.Conditions, "LimitsKnown")
		if got := fmt.Sprintf("%v %s %s %s", status.Limits, known.Status, known.Reason, known.Message); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestTheTotalsOutliveARestartAndAReload(t *testing.T) {
	f := newFixture(t, nil).synced()
	f.server.report = []byte(`{"status": {"totals": {"collectedObjects": 10}}}`)
	f.finishedPod()
	f.runPasses(2)
	for range 2 {
		f.reload()
		f.report()
		if status, _ := f.saved(); status.Totals.CollectedObjects != 14 {
			t.Fatalf("%+v", status.Totals)
		}
	}
}

func TestAMissingCRDIsSaidOnce(t *testing.T) {
	f := newFixture(t, nil)
	f.server.fail("nodereports", answer(404, "404 page not found"))
	for hour := range time.Duration(5) {
		f.reporter.Report(t.Context(), time.Now().Add(hour*time.Hour))
	}
	if log := f.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "apply the CRD") {
		t.Error(log)
	}
	f.expectMetric(1, "sweepd_agent_api_problem", `resource="nodereports"`, `reason="missing"`)
	f.server.fail("nodereports", nil)
	f.reporter.Report(t.Context(), time.Now().Add(6*time.Hour))
	f.expectMetric(0, "sweepd_agent_api_problem")
}

func TestAHangingAPIServerBlocksNeitherAWarningNorTheEnd(t *testing.T) {
	f := newFixture(t, nil)
	var asked program.Buffer
	f.server.fail("/", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = asked.Write([]byte(r.URL.Path))
		<-r.Context().Done()
	})
	f.finishedPod()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.watch.Run(ctx) })
	running.Go(func() { f.sendEvents(ctx) })
	running.Go(func() { every(ctx, time.Millisecond, func() { f.collector.Pass(ctx) }) })
	running.Go(func() { every(ctx, time.Millisecond, func() { f.reporter.Report(ctx, time.Now()) }) })
	for i := range 1000 {
		pod := cri.Pod{Namespace: "default", Name: "web", UID: string(rune(i))}
		f.events.Record(gc.Event{Object: nodeapi.PodObject(pod), Reason: "LogsDropped"}, time.Now())
	}
	asked.Await(t, "/events")
	stop()
	running.Wait()
	f.expect(wholePod)
}

func TestARecentPassHidesNoExitFromTheReport(t *testing.T) {
	f := newFixture(t, func(o *options) { o.ReportInterval = time.Hour }).synced()
	c := f.start(0)
	f.report()
	f.runPasses(1)
	c.Print(1000)
	c.Exit(3)
	f.report()
	info, err := os.Stat(c.Path)
	program.Must(t, err)
	if status, _ := f.saved(); len(status.FinishedContainers) != 1 || status.FinishedContainers[0].LogBytes != info.Size() {
		t.Errorf("the report has %+v, want one finished container with %d bytes", status.FinishedContainers, info.Size())
	}
}

func (f *fixture) expectConditions(want string) {
	f.t.Helper()
	status, _ := f.saved()
	var got []string
	for _, c := range status.Conditions {
		got = append(got, fmt.Sprintf("%s:%s", c.Status, c.Reason))
	}
	if strings.Join(got, " ") != want {
		f.t.Errorf("the conditions are %+v, want %s", status.Conditions, want)
	}
}

func TestTheReportTellsTheAgentsOwnState(t *testing.T) {
	f := newFixture(t, nil)
	f.report()
	f.expectConditions("True:Rotating True:WithinBudget True:NoFailure True:Accepted True:Known")

	f.agent.Rejection = errors.New("containerLogMaxFiles: must be 2 or more")
	f.runtime.Halt()
	f.report()
	f.expectConditions("Unknown:RuntimeUnreachable True:WithinBudget True:NoFailure False:Rejected True:Known")
	if status, _ := f.saved(); status.Version != version.String() || status.Conditions[3].Message != f.agent.Rejection.Error() {
		t.Errorf("%+v", status)
	}

	program.Must(t, f.reporter.ReportStop(t.Context(), time.Now()))
	f.expectConditions(strings.TrimSpace(strings.Repeat("Unknown:AgentStopped ", 5)))
	if status, _ := f.saved(); status.FreshUntil.After(time.Now()) {
		t.Errorf("a stopped agent's report is fresh until %s", status.FreshUntil)
	}
}

func TestTheReportOfAnAgentThatOnlyObserves(t *testing.T) {
	rotation := rotator.Status{WouldDropBytes: 70, Containers: []rotator.ContainerStatus{
		{Pod: webPod, Name: "within", LargestFileBytes: 100, LimitBytes: 100},
		{Pod: webPod, Name: "too-many", LargestFileBytes: 10, LimitBytes: 100, WouldDropBytes: 70},
		{Pod: webPod, Name: "too-large", LargestFileBytes: 850, LimitBytes: 100},
	}}
	f := newFixture(t, func(o *options) { o.ObserveOnly = true })
	f.agent.Rotation = rotation
	expect := func(want string, wantWrites int) {
		t.Helper()
		f.report()
		if status, writes := f.saved(); fmt.Sprint(status.Observed) != want || writes != wantWrites {
			t.Errorf("after %d writes it has %v, want %s after %d", writes, status.Observed, want, wantWrites)
		}
	}
	const first = "&{1 850 70 [{default web too-large 850 100 0} {default web too-many 10 100 70}] 0}"
	expect(first, 1)
	f.expectConditions("Unknown:ObserveOnly True:WithinBudget True:NoFailure True:Accepted True:Known")
	rotation.Containers[2].LargestFileBytes = 890
	expect(first, 1)
	rotation.Containers[2].LargestFileBytes = 900
	expect(strings.ReplaceAll(first, "850", "900"), 2)
	f.options.ObserveOnly = false
	f.reload()
	expect("<nil>", 3)
}

func TestAStoppedAgentLeavesItsSuccessorsReport(t *testing.T) {
	f := newFixture(t, nil)
	f.report()
	f.server.fail("PUT", answer(http.StatusConflict, ""))
	if err := f.reporter.ReportStop(t.Context(), time.Now()); err == nil {
		t.Error("the conflict was not returned")
	}
	f.expectMetric(1, "sweepd_agent_api_requests_total", `verb="update"`)
}

func TestAnAgentWithoutASizeLimitDoesNotClaimToRotate(t *testing.T) {
	f := newFixture(t, nil)
	f.agent.Limits = kubelet.Resolve(config.DefaultAgent(), kubelet.Unaskable(ErrNoAPIServer))
	f.report()
	f.expectConditions("Unknown:NoSizeLimit True:WithinBudget True:NoFailure True:Accepted False:Unknown")
}

func TestTheKubeletsPeakOutlivesAnAgentThatHasNoAnswer(t *testing.T) {
	f := newFixture(t, nil)
	peak := nodeapi.KubeletPeak{MaxSizeBytes: 50 << 20, MaxFiles: 10, TotalBytes: 500 << 20}
	f.agent.KubeletPeak = peak
	f.report()
	f.agent = report.Agent{}
	f.reload()
	f.report()
	if got, err := f.api.KubeletPeak(t.Context()); got != peak || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}
