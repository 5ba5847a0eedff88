//go:build e2e

package controller

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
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
	program.Eventually(t, waitLimit, func() error {
		if cron := flaky.get(t); !cron.Status.LastSuccessfulTime.Before(cron.Status.LastScheduleTime) || len(cron.Status.Active) > 0 || flaky.runs(t) == "" {
			return fmt.Errorf("the regular run has not ended: %+v", cron.Status)
		}
		return nil
	})
	state := func() string {
		const versions = "--output=jsonpath={range .items[*]}{.metadata.name}@{.metadata.resourceVersion} {end}"
		return cluster.Kubectl(t, "get", "jobs,cronjobs,rehearsals", "--namespace", namespace, versions) +
			cluster.Kubectl(t, "get", "pods", "--namespace", namespace, "--output=name") +
			cluster.Kubectl(t, "get", "leases", "--all-namespaces", "--field-selector=metadata.name=sweepd-controller", versions) +
			cluster.Kubectl(t, "get", "events", "--all-namespaces", "--field-selector=source=sweepd-controller", versions)
	}
	before := state()

	// First with the administrator's rights, where only the flag holds it back.
	settings := filepath.Join(t.TempDir(), "controller.yaml")
	program.Must(t, os.WriteFile(settings, []byte("{metricsBindAddress: '127.0.0.1:0', retries: {maxAttempts: 3}, nodeObjects: {resources: [{resource: rehearsals.example.com}]}}"), 0o644))
	local := program.Start(t, program.Build(t, "cmd/sweepd-controller"), "--dry-run", "--finished-job-ttl=1m", "--nodes-gc-interval=1s",
		"--config", settings, "--kubeconfig", filepath.Join(cluster.Dir(), "kubeconfig"))
	for _, line := range []string{"kind=Job name=rehearsal/old", "kind=Rehearsal name=rehearsed reason=node_gone", "would retry"} {
		local.Log.Await(t, line)
	}
	if status := local.Stop(syscall.SIGTERM); status != 0 {
		t.Errorf("SIGTERM gave the exit status %d:\n%s", status, local.Log.String())
	}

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
