//go:build e2e

package controller

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/sweepd/sweepd/test/batch"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

func testDryRun(t *testing.T) {
	namespace := newNamespace(t, "rehearsal")
	gone := batch.Watch[*batchv1.Job](t, api.BatchV1().Jobs(namespace).Watch)
	program.Must(t, batch.CreateSucceeded(api, batch.Job(namespace, "old", "true"), time.Now().Add(-time.Hour)))
	createObject(t, "Rehearsal.example.com", "rehearsed", nil)
	flaky := startCronJob(t, namespace, "flaky", "1", nil)
	chart.LoadImage(t)
	program.Eventually(t, patience, func() error {
		if cron := flaky.get(t); cron.Status.LastScheduleTime == nil || len(cron.Status.Active) > 0 || flaky.runs(t) == "" {
			return fmt.Errorf("the regular run has not ended: %+v", cron.Status)
		}
		return nil
	})
	state := func() string {
		const versions = "--output=jsonpath={range .items[*]}{.metadata.name}@{.metadata.resourceVersion} {end}"
		return cluster.Kubectl(t, "get", "jobs,cronjobs,rehearsals", "--namespace", namespace, versions) +
			cluster.Kubectl(t, "get", "pods", "--namespace", namespace, "--output=name") +
			chart.Kubectl(t, "get", "leases", versions) +
			cluster.Kubectl(t, "get", "events", "--all-namespaces", "--field-selector=source=sweepd-controller", versions)
	}
	before := state()

	chart.Install(t, fmt.Sprintf(values, true))
	replica := chart.Pods(t, chart.Controller)[0]
	for _, kind := range []string{"Job", "Pod", "Rehearsal"} {
		replica.AwaitMetric(t, 1, "sweepd_gc_dry_run_total", `kind="`+kind+`"`)
	}
	replica.AwaitMetric(t, 3, "sweepd_node_object_sweeps_total", `resource="rehearsals.example.com"`)
	log := chart.Kubectl(t, "logs", replica.Name)
	for _, line := range []string{
		`"dry run: would delete" kind=Job name=rehearsal/old reason=succeeded`,
		`"dry run: would delete" kind=Rehearsal name=rehearsed reason=node_gone`,
		`"dry run: would retry" cronjob=rehearsal/flaky`,
	} {
		if got := strings.Count(log, line); got != 1 {
			t.Errorf("the log has %q %d times, want once", line, got)
		}
	}
	// The chart grants a dry run no writes, so an attempt would show.
	if strings.Contains(log, "forbidden") || replica.Metric(t, "sweepd_gc_deleted_total") != 0 {
		t.Error("the dry run tried to write")
	}
	if after := state(); after != before {
		t.Errorf("the dry run changed something:\nbefore: %s\nafter:  %s", before, after)
	}

	chart.Install(t, fmt.Sprintf(values, false))
	gone.Await(t, "old")
	awaitEvents(t, 1, namespace, "flaky", "RetrySucceeded")
	awaitEvents(t, 1, "default", "rehearsed", "StaleNodeObjectDeleted")
	for _, pod := range chart.Pods(t, chart.Controller) {
		pod.AwaitMetric(t, 1, "sweepd_config_reloads_total", `result="applied"`)
	}
}
