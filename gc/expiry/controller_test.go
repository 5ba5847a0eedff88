package expiry

import (
	"fmt"
	"testing"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/apistub"
	"github.com/sweepd/sweepd/test/gctest"
)

func TestNoTimerOutlivesItsObject(t *testing.T) {
	const (
		uid     = "6f1c2a9e-0b7d-4c55-9a31-2d8e5f0a7b14"
		expired = "2026-01-02T04:04:05.25Z"
		job     = "cleanup-preview-42-2f041108c397"
	)
	cluster := apistub.Start(t, `
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: active
  annotations:
    sweepd.io/expires: "2200-01-01"
    sweepd.io/expire-at: "2200-01-01T00:00:00Z"
    sweepd.io/lease-status: "Active: expires at 2200-01-01T00:00:00Z"`, fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: preview.42
  uid: %[1]s
  annotations:
    sweepd.io/expires: %[2]q
    sweepd.io/expire-at: %[2]q
    sweepd.io/on-delete-job: scripts/run.sh
    sweepd.io/job-wait: "true"
    sweepd.io/lease-status: "Expired: the cleanup Job %[3]s has yet to finish"
    sweepd.io/cleanup-job: '{"job":%[3]q,"jobUID":%[3]q,"expiredAt":%[2]q,"at":%[2]q}'`, uid, expired, job), fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata:
  namespace: default
  name: %[3]s
  labels: {sweepd.io/cleanup-for: %[1]s}
  annotations:
    sweepd.io/cleanup-for: '{"resource":"configmaps","namespace":"default","name":"preview.42","uid":%[1]q,"expiredAt":%[2]q}'
    sweepd.io/cleanup-stage: started
    sweepd.io/cleanup-deadline: "2200-01-01T00:00:00Z"`, uid, expired, job))
	cfg := config.DefaultController()
	cfg.Expiry.Resources = []string{"configmaps"}
	c := New(cfg, gctest.Shared(t, cluster.Config(), gc.Options{}), NewMetrics(nil))
	apistub.Run(t, c.Run)

	for _, object := range []struct {
		kind, name string
		timers     func() int
		before     int
	}{
		{"ConfigMap", "active", c.due.Timers, 2},
		{"ConfigMap", "preview.42", c.due.Timers, 1},
		{"Job", job, c.cleanup.Timers, 1},
	} {
		apistub.AwaitCount(t, "timers with "+object.name, object.before, object.timers)
		deleted := time.Now()
		cluster.Delete(object.kind, object.name)
		apistub.AwaitCount(t, "timers without "+object.name, object.before-1, object.timers)
		// The shortest of these timers would end by itself after 30 seconds.
		if time.Since(deleted) > 20*time.Second {
			t.Errorf("the timer for %s ran out, and was not cancelled", object.name)
		}
	}
}

func TestAPlanDoesNotListAnObjectThatItsFailedJobKeeps(t *testing.T) {
	cluster := apistub.Start(t, `
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: data
  annotations:
    sweepd.io/expires: "2020-01-01"
    sweepd.io/expire-at: "2020-01-01T00:00:00Z"
    sweepd.io/on-delete-job: scripts/bakup.sh
    sweepd.io/lease-status: "Kept by job-failure-policy: the cleanup Job was not started"`)
	cfg := config.DefaultController()
	cfg.Expiry.Resources = []string{"configmaps"}
	findings, err := New(cfg, gctest.Shared(t, cluster.Config(), gc.Options{DryRun: true}), NewMetrics(nil)).Plan(t.Context(), "")
	if err != nil || len(findings) != 1 || findings[0].Verdict != gc.Keep("cleanup_failed") {
		t.Errorf("got %+v, %v", findings, err)
	}
}
