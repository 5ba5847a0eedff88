//go:build e2e

// Package expiry runs the controller from the chart, with the chart's permissions, against real objects and Jobs.
package expiry

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
// Without an election, a killed controller need not wait for its Lease to run out. test/e2e/controller tests that wait.
func values(dryRun bool, prefix string) string {
	return fmt.Sprintf(`
agent: {nodeSelector: {no-such: node}}
controller:
  enabled: true
  config:
    dryRun: %t
    leaderElection: {leaderElect: false}
    retries: {maxAttempts: 0}
    expiry:
      annotationPrefix: %s
      resources: [configmaps, secrets, deployments.apps, replicasets.apps, namespaces, widgets.example.com, gadgets.example.com]
    cleanupJobs: {allowedImages: ["docker.io/alpine/k8s:*"]}
`, dryRun, prefix)
}

// loadKubectlImage packs the cluster's kubectl, which needs no library but does need the system's loader.
func loadKubectlImage(t *testing.T) {
	kubectl, err := exec.LookPath("kubectl")
	program.Must(t, err)
	loaders, _ := filepath.Glob("/lib*/ld-linux-*.so.?")
	if len(loaders) == 0 {
		t.Fatal("found no dynamic loader")
	}
	dir := t.TempDir()
	wrapper, linked := filepath.Join(dir, "kubectl"), filepath.Join(dir, "kubectl-linked")
	program.Must(t, os.Symlink(kubectl, linked))
	program.Must(t, os.WriteFile(wrapper, []byte("#!/bin/sh\nexec /bin/ld-linux* /bin/kubectl-linked \"$@\"\n"), 0o755))
	program.Run(t, "load-image", kubectlImage, wrapper, linked, loaders[0])
}

func TestExpiry(t *testing.T) {
	program.Run(t, "load-image", defaultImage)
	loadKubectlImage(t)
	chart.Install(t, values(false, "sweepd.io"))
	w := newWorld(t)

	together := func(group string, cases map[string]func(*scene)) {
		if !t.Run(group, func(t *testing.T) { w.play(t, cases) }) {
			t.Log(cluster.Kubectl(t, "get", "pods", "--all-namespaces", "--selector=sweepd.io/cleanup-for",
				"--output=custom-columns=POD:.metadata.name,PHASE:.status.phase,SAID:.status.containerStatuses[0].state.terminated.message"))
			t.Fatal(chart.Kubectl(t, "logs", "deployment/sweepd-controller", "--tail=60"))
		}
	}
	together("leases", map[string]func(*scene){
		"kinds": kindsExpire, "renewal": renewalAndChange, "invalid": invalidDeletesNothing, "protected": protectedObjectsStay,
		"rollback": rollbackDeletesNothing, "grace": overOnArrivalGetsAGrace, "keys": badKeysDeleteNothing,
		"contents": namespaceKeepsItsContents, "change": changeRenews,
	})
	together("jobs", map[string]func(*scene){
		"variables": scriptSeesItsObject, "secret": secretStaysSecret, "policies": policiesDecide, "consent": consentIsNeeded,
		"saved": renewalDuringTheWait, "taken": nameIsTaken, "terminating": namespaceTerminates, "cluster": clusterScopedJob,
		"unrecorded": unrecordedJobNeverRuns, "webhook": webhookExample, "related": relatedResourcesExample, "examples": examplesAreAccepted,
		"manual": manualWorks,
	})
	together("killed", map[string]func(*scene){"once": oneJobAcrossAKill})
	together("settings", map[string]func(*scene){"dry": dryRunThenAnotherPrefix})
}
