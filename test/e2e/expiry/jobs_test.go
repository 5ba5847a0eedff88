//go:build e2e

package expiry

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

func scriptSeesItsObject(s *scene) {
	s.create(accounts, "{apiVersion: v1, kind: ServiceAccount}", "reader", "allow-cleanup-jobs=true")
	cluster.Kubectl(s, "-n", s.namespace, "create", "role", "reader", "--verb=get", "--resource=deployments")
	cluster.Kubectl(s, "-n", s.namespace, "create", "rolebinding", "reader", "--role=reader", "--serviceaccount="+s.namespace+":reader")
	const note = "$(OBJECT_NAME) $$ $$(HOME) `id` \"<&>\" 'ü' \\ \n$"
	script := s.script("report", `#!/bin/sh -e
{ env; echo "READ=$(kubectl get "$OBJECT_KIND.$OBJECT_VERSION.$OBJECT_GROUP" "$OBJECT_NAME" -n "$OBJECT_NAMESPACE" -o 'jsonpath={.metadata.uid}')"; } >report
wget -qO- --post-file report $test/variables`)
	manifest := strings.Replace(deploymentManifest, "\nspec:", "\nmetadata: {labels: {team: a}}\nspec:\n  replicas: 0", 1)
	o := s.create(deployments, manifest, "web", "ttl=2s", script, "job-service-account=reader", "job-image="+kubectlImage,
		"x.test/note="+note, "x.test/huge="+strings.Repeat("x", 130<<10))

	got := map[string]string{}
	for line := range strings.Lines(s.awaitCall("variables")) {
		if name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "="); strings.HasPrefix(name, "OBJECT_") || strings.HasPrefix(name, "LEASE_") || name == "READ" {
			got[name] = value
		}
	}
	var annotations map[string]string
	program.Must(s, json.Unmarshal([]byte(got["OBJECT_ANNOTATIONS"]), &annotations))
	if annotations["x.test/note"] != note || strings.Trim(got["OBJECT_RESOURCE_VERSION"], "0123456789") != "" || got["OBJECT_RESOURCE_VERSION"] == "" {
		s.Errorf("the script saw the note %q and the version %q", annotations["x.test/note"], got["OBJECT_RESOURCE_VERSION"])
	}
	delete(got, "OBJECT_ANNOTATIONS")
	delete(got, "OBJECT_RESOURCE_VERSION")
	lease := o.awaitGone().Annotations
	if diff := cmp.Diff(map[string]string{
		"OBJECT_NAME": "web", "OBJECT_NAMESPACE": s.namespace, "OBJECT_KIND": "Deployment", "OBJECT_GROUP": "apps", "OBJECT_VERSION": "v1",
		"OBJECT_UID": string(o.uid), "OBJECT_LABELS": `{"team":"a"}`, "READ": string(o.uid),
		"LEASE_STARTED_AT": lease["sweepd.io/lease-start"], "LEASE_EXPIRED_AT": lease["sweepd.io/expire-at"],
	}, got); diff != "" {
		s.Errorf("variables (-want +got):\n%s", diff)
	}
	o.awaitEvent("Normal CleanupJobCreated", "left out: x.test/huge")
	o.awaitEvent("Normal CleanupJobCompleted", o.awaitJob().name)
	s.awaitMetric(1, "sweepd_cleanup_job_duration_seconds_count", `resource="deployments.apps"`)
}

// This Job also shows the defaults of its spec. Nobody waits for it, and it is counted all the same.
func secretStaysSecret(s *scene) {
	script := s.script("report", `wget -qO- --post-data "$(env; ls /var/run/secrets/*/* 2>&1)" "$test/secret?wait"`)
	cluster.Apply(s, "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: swordfish}}", "-n", s.namespace)
	o := s.find(secrets, "key")
	o.annotate("ttl=1s", script, "job-wait=false")
	s.Logf("went %s late", o.awaitExpiry())

	if report := s.awaitCall("secret"); strings.Contains(report, "swordfish") || strings.Contains(report, "token") || !strings.Contains(report, "OBJECT_KIND=Secret") {
		s.Errorf("the script saw:\n%s", report)
	}
	job, err := s.typed.BatchV1().Jobs(s.namespace).Get(s.Context(), o.awaitJob().name, metav1.GetOptions{})
	program.Must(s, err)
	if spec := job.Spec; spec.TTLSecondsAfterFinished != nil || *spec.BackoffLimit != 3 || *spec.ActiveDeadlineSeconds != 300 {
		s.Errorf("not the defaults: %v", spec.String())
	}
	close(s.gate("secret"))
	o.awaitEvent("Normal CleanupJobCompleted", job.Name)
	s.kubectl("wait", "job/"+job.Name, "--for=jsonpath={.spec.ttlSecondsAfterFinished}=300", "--timeout="+waitLimit.String())
	for _, metric := range []string{"sweepd_cleanup_jobs_created_total", "sweepd_cleanup_jobs_completed_total", "sweepd_cleanup_job_duration_seconds_count"} {
		s.mustCount(1, metric, `resource="secrets"`)
	}
}

func policiesDecide(s *scene) {
	fail, hang := s.script("fail", "exit 3"), s.gated()
	failIgnore := s.configMap("fail-ignore", "ttl=1s", fail, "job-backoff-limit=0", "job-wait=true", "job-failure-policy=Ignore")
	failKeep := s.configMap("fail-keep", "ttl=1s", fail, "job-backoff-limit=0")
	hangIgnore := s.configMap("hang-ignore", "ttl=1s", hang, "job-timeout=25s", "job-wait=true", "job-failure-policy=Ignore")
	hangKeep := s.configMap("hang-keep", "ttl=1s", hang, "job-timeout=25s", "job-failure-policy=Keep")
	// Its Job is removed the moment it ends, and the success must still count.
	passKeep := s.configMap("pass-keep", "ttl=1s", s.script("pass", "true"), "job-ttl=0", "job-failure-policy=Keep")
	badIgnore := s.configMap("bad-ignore", "ttl=1s", fail, "job-timeout=soon", "job-failure-policy=Ignore")
	badKeep := s.configMap("bad-keep", "ttl=1s", fail, "job-failure-policy=Kep")
	// More objects wait than there are workers. No node takes their pods.
	stuck := s.in("").create(namespaces, namespaceManifest, "stuck").in("stuck")
	cluster.Kubectl(s, "-n", "stuck", "create", "quota", "none", "--hard=pods=0")
	var waiting []object
	for i, script := 0, stuck.gated(); i < 10; i++ {
		waiting = append(waiting, stuck.configMap(fmt.Sprint("waiting-", i), "ttl=1s", script))
	}
	for _, o := range waiting {
		o.awaitStatus("has yet to finish")
	}

	var others []object
	for i := range 100 {
		others = append(others, s.configMap(fmt.Sprint("other-", i), fmt.Sprintf("ttl=%gs", 2+float64(i)/50)))
	}
	var latest time.Duration
	for _, o := range others {
		latest = max(latest, o.awaitExpiry())
	}
	s.Logf("the latest of 100 others went %s late", latest)
	for _, o := range waiting {
		o.mustStay()
	}

	failIgnore.awaitEvent("Warning CleanupJobFailed", "BackoffLimitExceeded")
	badIgnore.awaitEvent("Warning CleanupJobFailed", "job-timeout")
	hangIgnore.awaitEvent("Warning CleanupJobTimeout", "did not finish within")
	if waited := hangIgnore.awaitExpiry(); waited < 24*time.Second { // Kubernetes counts from a whole second.
		s.Errorf("the Job was given only %s", waited)
	}
	for _, o := range []object{failIgnore, badIgnore, passKeep} {
		o.awaitExpiry()
	}
	for o, why := range map[object]string{failKeep: "failed: BackoffLimitExceeded", hangKeep: "job-timeout", badKeep: `"Kep" is not Ignore or Keep`} {
		o.awaitStatus("Kept by job-failure-policy")
		o.awaitStatus(why)
	}
	s.awaitPods("sweepd.io/cleanup-for", 0)
	s.mustCount(2, "sweepd_cleanup_jobs_failed_total", `reason="timeout"`)
	s.mustCount(2, "sweepd_cleanup_jobs_failed_total", `reason="failed"`)

	// A Job that someone deletes has not succeeded.
	cluster.Kubectl(s, "-n", "stuck", "delete", "job", waiting[0].awaitJob().name)
	waiting[0].awaitStatus("was removed before its result was seen")
	s.mustCount(1, "sweepd_cleanup_jobs_failed_total", `reason="lost"`)

	failKeep.mustStay()
	if slices.ContainsFunc(failKeep.events(), func(event corev1.Event) bool { return event.Reason == "LeaseExpired" }) {
		s.Error("an object that stays has the Event of a deletion")
	}
	failKeep.annotate("job-failure-policy=Ignore")
	failKeep.awaitGone()
	failKeep.awaitEvent("Normal LeaseExpired", "expired at")
	for _, o := range []object{failIgnore, failKeep, hangIgnore, hangKeep, passKeep, waiting[0]} {
		o.mustHaveHadJobs(1)
	}
}

func consentIsNeeded(s *scene) {
	script := s.script("willing", "true")
	s.create(configMaps, "{apiVersion: v1, kind: ConfigMap, data: {run: 'true'}}", "unwilling")
	admin := s.create(accounts, "{apiVersion: v1, kind: ServiceAccount}", "admin")
	for o, which := range map[object]string{
		s.configMap("account", "ttl=1s", script, "job-service-account=admin"):        "service account consent/admin lacks the annotation",
		s.configMap("script", "ttl=1s", "on-delete-job=unwilling/run"):               "ConfigMap consent/unwilling lacks the annotation",
		s.configMap("image", "ttl=1s", script, "job-image="+cluster.Busybox):         "image " + cluster.Busybox + " matches none",
		s.configMap("misspelt", "ttl=1s", "on-delete-job=willing/rum"):               "has no script under data.rum",
		s.configMap("hasty", "ttl=1s", "on-delete-job=wiling/run", "job-wait=false"): "ConfigMap consent/wiling does not exist",
	} {
		o.awaitEvent("Warning CleanupJobFailed", which)
		o.awaitStatus("Kept by job-failure-policy")
		s.letDueWorkRun()
		o.mustStay()
		o.annotate("job-failure-policy=Ignore")
		o.awaitExpiry()
		o.mustHaveHadJobs(0)
	}

	kept := s.configMap("kept", "ttl=1s", script, "job-service-account=admin")
	kept.awaitStatus("service account consent/admin lacks")
	kept.mustHaveHadJobs(0)
	admin.annotate("allow-cleanup-jobs=true")
	kept.awaitEvent("Normal CleanupJobCompleted", "succeeded")
	kept.awaitGone()
}

func renewalDuringTheWait(s *scene) {
	o := s.configMap("renewed", "ttl=1s", s.gated())
	s.awaitCall(o.gateName())
	o.annotate("lease-start-", "ttl=2h")
	o.openGate()
	o.awaitEvent("Normal CleanupJobCompleted", "succeeded")
	s.letDueWorkRun()
	o.awaitStatus("Active")
	o.mustStay()

	// The next expiry is another, with a Job of its own.
	o.annotate("lease-start-", "ttl=1s")
	o.awaitExpiry()
	o.mustHaveHadJobs(2)
}

func clusterScopedJob(s *scene) {
	script := s.in(chart.Namespace).script("notice", `wget -qO- --post-data "$OBJECT_KIND $OBJECT_NAME [$OBJECT_NAMESPACE]" $test/cluster`)
	o := s.in("").create(namespaces, namespaceManifest, "short-lived", "ttl=1s", script)
	o.awaitExpiry()
	if got := s.awaitCall("cluster"); got != "Namespace short-lived []" || o.awaitJob().namespace != chart.Namespace {
		s.Errorf("the Job in %s said %q", o.awaitJob().namespace, got)
	}
	o.awaitEvent("Normal CleanupJobCompleted", "succeeded")
}
