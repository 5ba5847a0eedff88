//go:build e2e

// Package expiry_test runs the controller from the chart, with the chart's permissions, against real objects and Jobs.
package expiry_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// The images that the defaults and the examples name. The test makes stand-ins, since no route leaves the cluster.
const (
	defaultImage = "docker.io/library/busybox:1.37"
	kubectlImage = "docker.io/alpine/k8s:1.34.1"
)

func TestMain(m *testing.M) {
	cluster.Enter("")
	os.Exit(m.Run())
}

// values lists widgets, whose CRD comes later, and gadgets, whose CRD never does.
func values(dryRun bool, prefix string) string {
	return fmt.Sprintf(`
agent: {nodeSelector: {no-such: node}}
controller:
  enabled: true
  config:
    dryRun: %t
    finishedJobs: {ttlAfterSucceeded: 0s, ttlAfterFailed: 0s}
    retries: {maxAttempts: 0}
    expiry:
      annotationPrefix: %s
      resources: [configmaps, secrets, deployments.apps, namespaces, widgets.example.com, gadgets.example.com]
    cleanupJobs: {allowedImages: ["docker.io/alpine/k8s:*"]}
`, dryRun, prefix)
}

func TestExpiry(t *testing.T) {
	kubectl, err := exec.LookPath("kubectl")
	program.Must(t, err)
	program.Run(t, "load-image", defaultImage)
	program.Run(t, "load-image", kubectlImage, kubectl)
	chart.Install(t, values(false, "sweepd.io"))
	w := newWorld(t)

	together := func(group string, cases map[string]func(*scene)) {
		t.Run(group, func(t *testing.T) { w.play(t, cases) })
	}
	together("leases", map[string]func(*scene){
		"kinds": kindsExpire, "renewal": renewalAndChange, "invalid": invalidDeletesNothing, "protected": protectedObjectsStay,
	})
	together("jobs", map[string]func(*scene){
		"variables": scriptSeesItsObject, "secret": secretStaysSecret, "policies": policiesDecide, "consent": consentIsNeeded,
		"saved": renewalDuringTheWait, "taken": nameIsTaken, "terminating": namespaceTerminates, "cluster": clusterScopedJob,
		"unrecorded": unrecordedJobNeverRuns, "webhook": webhookExample, "related": relatedResourcesExample, "examples": examplesAreAccepted,
	})
	together("killed", map[string]func(*scene){"once": oneJobAcrossAKill})
	together("settings", map[string]func(*scene){"dry": dryRunThenAnotherPrefix})
	if t.Failed() {
		t.Log(chart.Kubectl(t, "logs", "deployment/sweepd-controller", "--tail=60"))
	}
}
