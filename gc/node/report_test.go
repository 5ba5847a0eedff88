package node

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/test/program"
)

func TestTheReportIsWrittenWhenItsFindingsChange(t *testing.T) {
	var rotation Rotation
	f := newFixture(t, func(o *Options) { o.Rotation = func() Rotation { return rotation } })
	f.background(f.sendEvents)
	r, c := &reporter{Collector: f.Collector}, f.start(0)
	step := func(what string, want int) {
		t.Helper()
		r.report(t.Context())
		if _, writes := f.saved(); writes != want {
			t.Fatalf("%s: %d writes, want %d", what, writes, want)
		}
	}
	step("at first", 1)
	if wait := time.Until(r.refreshAt); wait < 4*time.Minute || wait > 6*time.Minute {
		t.Errorf("an unchanged report is due in %s", wait)
	}
	c.Print(1000)
	rotation.Writers = []Writer{{Pod: webPod, Name: "main", BytesPerSecond: 1000}}
	step("after a log grew", 1)
	rotation.Writers[0].BytesPerSecond = 1 << 20
	step("after it got loud", 2)
	c.Exit(3)
	step("after an exit", 3)
	rotation.BudgetFailure = errors.New(strings.Repeat("é", 2000))
	step("after a failure", 4)
	step("while it lasts", 4)
	r.refreshAt = time.Now()
	step("five minutes on", 5)

	status, _ := f.saved()
	if got := status.FinishedContainers[0]; got.ExitCode != 3 || got.Reason != "Error" || got.LogBytes < 1000 || got.FinishedAt.IsZero() {
		t.Errorf("%+v", got)
	}
	if got := status.Conditions[1]; got.Type != "DiskBudgetMet" || got.Status != "False" || len(got.Message) > 1024 {
		t.Errorf("%+v", got)
	}
	f.awaitEvent("OverBudget")
}

func TestTheTotalsOutliveARestartAndAReload(t *testing.T) {
	f := newFixture(t, nil).synced()
	f.server.report = []byte(`{"status": {"totals": {"collectedObjects": 10}}}`)
	f.finishedPod()
	f.passes(2)
	for range 2 {
		(&reporter{Collector: f.Collector}).report(t.Context())
		if status, _ := f.saved(); status.Totals.CollectedObjects != 14 {
			t.Fatalf("%+v", status.Totals)
		}
	}
}

func TestAMissingCRDIsSaidOnce(t *testing.T) {
	f := newFixture(t, nil)
	f.server.fail("nodereports", answer(404, "404 page not found"))
	r := &reporter{Collector: f.Collector}
	for range 5 {
		r.retryAt = time.Time{}
		r.report(t.Context())
	}
	if log := f.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "apply the CRD") {
		t.Error(log)
	}
	f.expectMetric(1, "sweepd_agent_api_problem", `resource="nodereports"`, `reason="missing"`)
	f.server.fail("nodereports", nil)
	r.retryAt = time.Time{}
	r.report(t.Context())
	f.expectMetric(0, "sweepd_agent_api_problem")
}

func TestAHangingAPIServerBlocksNeitherAWarningNorTheEnd(t *testing.T) {
	f := newFixture(t, func(o *Options) { o.Interval, o.ReportInterval = time.Millisecond, time.Millisecond })
	var asked program.Buffer
	f.server.fail("/", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = asked.Write([]byte(r.URL.Path))
		<-r.Context().Done()
	})
	f.finishedPod()
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := f.Run(ctx); err != nil {
			t.Error(err)
		}
	}()
	for i := range 1000 {
		f.Warn(cri.Pod{Namespace: "default", Name: "web", UID: string(rune(i))}, "LogsDropped", "")
	}
	asked.Await(t, "/events")
	stop()
	<-ended
	f.expect(wholePod)
}

func TestARecentPassHidesNoExitFromTheReport(t *testing.T) {
	f := newFixture(t, func(o *Options) { o.ReportInterval = time.Hour }).synced()
	c, r := f.start(0), &reporter{Collector: f.Collector}
	r.report(t.Context())
	f.passes(1)
	c.Print(1000)
	c.Exit(3)
	r.report(t.Context())
	info, err := os.Stat(c.Path)
	program.Must(t, err)
	if status, _ := f.saved(); len(status.FinishedContainers) != 1 || status.FinishedContainers[0].LogBytes != info.Size() {
		t.Errorf("the report has %+v, want one finished container with %d bytes", status.FinishedContainers, info.Size())
	}
}
