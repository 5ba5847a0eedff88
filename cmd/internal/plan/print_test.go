package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/gc/controller"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/apistub"
	"github.com/sweepd/sweepd/test/program"
)

// With finishedJobs off, the verdicts on a retry's Job come from the retries alone.
func TestTheVerdictOnARetryIsInWords(t *testing.T) {
	const run = 29455384 // 2026-01-02T03:04:00Z, in minutes.
	cluster := apistub.Start(t, `{apiVersion: batch/v1, kind: CronJob, metadata: {namespace: default, name: backup},
  status: {lastScheduleTime: "2026-01-02T03:04:00Z"}, spec: {failedJobsHistoryLimit: 2}}`)
	for _, slot := range []int{run, run - 1, run - 2} {
		cluster.Create(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: "True"}]},
  metadata: {namespace: default, name: backup-%[1]d-r1, labels: {sweepd.io/retry-attempt: "1", sweepd.io/retry-of: backup-%[1]d},
    ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: backup, uid: backup}]}}`, slot))
	}
	settings := config.DefaultController()
	settings.Retries.MaxAttempts = 1
	target := controller.Target{API: cluster.Config(), Settings: settings, Namespace: "default"}

	want := map[string]string{
		"backup-29455384-r1": "stays: its outcome is not yet recorded on its CronJob.",
		"backup-29455383-r1": "stays: it is within its CronJob's history limit.",
		"backup-29455382-r1": "is due now.",
	}
	for job, verdict := range want {
		answer, err := controller.Why(t.Context(), target, "job", job)
		program.Must(t, err)
		var out strings.Builder
		program.Must(t, writeAnswer(&out, answer))
		if !strings.Contains(out.String(), verdict) {
			t.Errorf("%s: no %q in:\n%s", job, verdict, &out)
		}
	}
}
