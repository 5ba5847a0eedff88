package jobs

import (
	"fmt"
	"testing"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/test/apistub"
	"github.com/sweepd/sweepd/test/gctest"
)

func TestNoTimerOutlivesItsObject(t *testing.T) {
	now := time.Now().UTC().Format(time.RFC3339)
	cluster := apistub.Start(t, `
apiVersion: batch/v1
kind: Job
metadata: {namespace: default, name: done}
status: {conditions: [{type: Complete, status: "True", lastTransitionTime: "`+now+`"}]}`, `
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: done}
status: {phase: Succeeded, startTime: "`+now+`"}`, fmt.Sprintf(`
apiVersion: batch/v1
kind: CronJob
metadata:
  namespace: default
  name: flaky
  annotations:
    sweepd.io/retry-attempts: "1"
    sweepd.io/retry-interval: 1d
    sweepd.io/retry-state: '{"uid":"flaky","run":1,"ended":%q}'
status: {lastScheduleTime: "1970-01-01T00:01:00Z"}`, now))
	day := config.Finished{TTLAfterSucceeded: units.Duration(24 * time.Hour)}
	cfg := config.Controller{FinishedJobs: day, FinishedPods: day, Retries: config.Retries{MaxAttempts: 1}}
	c := New(cfg, gctest.Shared(t, cluster.Config(), gc.Options{}), NewMetrics(nil))
	timers := []func() int{c.reaper.Timers, c.pods.reaper.Timers, c.retrier.queue.Timers}
	apistub.Run(t, c.Run)

	for i, object := range [][2]string{{"Job", "done"}, {"Pod", "done"}, {"CronJob", "flaky"}} {
		kind, name := object[0], object[1]
		apistub.AwaitCount(t, kind+" timers", 1, timers[i])
		cluster.Delete(kind, name)
		apistub.AwaitCount(t, kind+" timers", 0, timers[i])
	}
}
