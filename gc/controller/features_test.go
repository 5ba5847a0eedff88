package controller

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/apistub"
	"github.com/sweepd/sweepd/test/program"
)

func TestEachFeatureDeletesOnlyWhenItsOwnSettingIsGiven(t *testing.T) {
	cluster := apistub.Start(t, `{apiVersion: v1, kind: Node, metadata: {name: present}}`, `
apiVersion: cilium.io/v2
kind: CiliumNode
metadata: {name: absent}`, `
apiVersion: batch/v1
kind: Job
metadata: {namespace: default, name: succeeded}
status: {conditions: [{type: Complete, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]}`, `
apiVersion: batch/v1
kind: Job
metadata: {namespace: default, name: failed}
status: {conditions: [{type: Failed, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]}`, `
apiVersion: batch/v1
kind: CronJob
metadata: {namespace: default, name: backup}
spec: {failedJobsHistoryLimit: 0}
status: {lastScheduleTime: "1970-01-01T00:02:00Z"}`, `
apiVersion: batch/v1
kind: Job
metadata:
  namespace: default
  name: backup-1-r1
  labels: {sweepd.io/retry-attempt: "1", sweepd.io/retry-of: backup-1}
  ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: backup, uid: backup}]
status: {conditions: [{type: Failed, status: "True"}]}`, `
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: pod}
status: {phase: Succeeded, startTime: "2020-01-01T00:00:00Z"}`, `
apiVersion: v1
kind: ConfigMap
metadata: {namespace: default, name: leased, annotations: {sweepd.io/expires: "2200-01-01"}}`)
	builder, err := NewProgram(cluster.Config(), "", slog.New(slog.DiscardHandler), nil)
	program.Must(t, err)

	// The retry is the controller's own Job, which its CronJob's annotation once asked for.
	const retry = "backup-1-r1"
	for settings, want := range map[string][]string{
		"{}":                                    {retry},
		"retries: {maxAttempts: 0}":             nil,
		"expiry: {resources: [configmaps]}":     {retry, "leased"},
		"finishedJobs: {ttlAfterSucceeded: 1h}": {retry, "succeeded"},
		"finishedJobs: {ttlAfterFailed: 1h}":    {retry, "failed"},
		"finishedPods: {ttlAfterSucceeded: 1h}": {retry, "pod"},
		"nodeObjects: {resources: [{resource: ciliumnodes.cilium.io}]}":       {"absent", retry},
		"rules: [{name: a, resource: configmaps, selector: a=b, keep: true}]": {retry},
	} {
		cfg, err := config.Source[config.Controller]{Defaults: config.DefaultController}.Parse([]byte(settings))
		program.Must(t, err)
		cfg.DryRun = true
		built, err := builder.Build(cfg, nil)
		program.Must(t, err)
		program.Must(t, built.Policy.Watches.Load(t.Context()))
		var doomed []string
		for _, feature := range built.Controllers {
			findings, err := feature.Plan(t.Context(), "")
			program.Must(t, err)
			for _, finding := range findings {
				if finding.Verdict.Delete || !finding.Verdict.Due.IsZero() {
					doomed = append(doomed, finding.Object.Name)
				}
			}
		}
		if slices.Sort(doomed); !slices.Equal(doomed, want) {
			t.Errorf("with %s, %v would go, want %v", settings, doomed, want)
		}
	}
}
