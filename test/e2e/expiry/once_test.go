//go:build e2e

package expiry

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/program"
)

var dryRun = []string{metav1.DryRunAll}

// tryDelete asks whether a delete would pass.
func (o object) tryDelete() error {
	return o.metadata.Resource(o.resource).Namespace(o.namespace).Delete(o.Context(), o.name, metav1.DeleteOptions{DryRun: dryRun})
}

func oneJobAcrossAKill(s *scene) {
	script := s.gated()
	probe := s.configMap("undeletable-probe")
	lift := s.refuse("DELETE", "oldObject.metadata.name.startsWith('undeletable')", probe.tryDelete)
	waits := s.configMap("waits", "ttl=1s", script, "job-wait=true")
	// Its Job must outlast its job-ttl, until the controller is back.
	endsUnseen := s.configMap("ends-unseen", "ttl=1s", script, "job-ttl=0")
	vanishesUnseen := s.configMap("vanishes-unseen", "ttl=1s", script)
	// The deletes of these two are refused until long after their Jobs have left no trace.
	refused := []object{
		s.configMap("undeletable", "ttl=1s", script, "job-ttl=0", "job-failure-policy=Ignore"),
		s.configMap("undeletable-waiting", "ttl=1s", script, "job-ttl=0", "job-failure-policy=Keep"),
	}
	plain := s.configMap("undeletable-plain", "ttl=1s")
	plain.awaitStatus("but the API server refuses the deletion")
	all := append([]object{waits, endsUnseen, vanishesUnseen}, refused...)
	for _, o := range all {
		s.awaitCall(o.gateName())
	}
	for _, o := range refused {
		o.openGate()
		o.awaitJob().awaitGone()
		o.awaitEvent("Warning DeleteFailed", "not today")
	}

	// Stopped first, it cannot be restarted before the two Jobs have ended without it.
	controller := chart.Pods(s, chart.Controller)[0].PID(s)
	program.Must(s, syscall.Kill(controller, syscall.SIGSTOP))
	endsUnseen.openGate()
	vanishesUnseen.openGate()
	s.kubectl("delete", "job", vanishesUnseen.awaitJob().name)
	s.kubectl("wait", "job/"+endsUnseen.awaitJob().name, "--for=condition=Complete", "--timeout="+waitLimit.String())
	program.Must(s, syscall.Kill(controller, syscall.SIGKILL))

	endsUnseen.awaitGone()
	endsUnseen.awaitEvent("Normal CleanupJobCompleted", "succeeded")
	vanishesUnseen.awaitStatus("Kept by job-failure-policy")
	vanishesUnseen.awaitEvent("Warning CleanupJobFailed", "removed before its result was seen")
	vanishesUnseen.annotate("x.test/nudge=brings another pass")
	s.letDueWorkRun()
	s.mustCount(1, "sweepd_cleanup_jobs_failed_total", `reason="lost"`)
	waits.mustStay()
	waits.openGate()
	waits.awaitGone()
	lift()
	for _, o := range append(refused, plain) {
		// The controller's own retry may come first.
		if err := o.tryAnnotate(metav1.PatchOptions{}, "x.test/nudge=ends the backoff"); !apierrors.IsNotFound(err) {
			program.Must(s, err)
		}
		o.awaitGone()
	}
	for _, o := range all {
		o.mustHaveHadJobs(1)
		if runs := len(s.callsTo(o.gateName())); runs != 1 {
			s.Errorf("the script of %s ran %d times", o.name, runs)
		}
	}
}

// A refused write leaves things as a crash between making the Job and recording it would.
func unrecordedJobNeverRuns(s *scene) {
	script, probe := s.gated(), s.configMap("probe")
	lift := s.refuse("UPDATE", "has(object.metadata.annotations) && 'sweepd.io/cleanup-job' in object.metadata.annotations", func() error {
		return probe.tryAnnotate(metav1.PatchOptions{DryRun: dryRun}, "cleanup-job=x")
	})
	resumed, renewed := s.configMap("resumed", "ttl=1s", script), s.configMap("renewed", "ttl=1s", script)
	resumed.awaitEvent("Warning LeaseWriteFailed", "not today")
	abandoned := renewed.awaitJob()
	renewed.annotate("lease-start-", "ttl=2h")
	abandoned.awaitGone()
	if runs := len(s.callsTo(resumed.gateName())) + len(s.callsTo(renewed.gateName())); runs > 0 {
		s.Errorf("%d scripts ran before their objects knew", runs)
	}

	lift()
	resumed.annotate("x.test/nudge=ends the backoff")
	resumed.openGate()
	resumed.awaitEvent("Normal CleanupJobCompleted", "succeeded")
	resumed.awaitGone()
	resumed.mustHaveHadJobs(1)
	renewed.mustStay()
}

// announced makes expires=2020-01-01 a lease that has had its notice, and so gets no grace.
const announced = "expire-at=2020-01-01T00:00:00Z"

func nameIsTaken(s *scene) {
	o := s.configMap("web", s.script("backup", "true"), "job-failure-policy=Keep")
	id := sha256.Sum256([]byte(string(o.uid) + " 2020-01-01T00:00:00Z"))
	theirs := s.create(jobs, `
apiVersion: batch/v1
kind: Job
spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}`, fmt.Sprintf("cleanup-web-%x", id[:6]))
	o.annotate("expires=2020-01-01", announced)
	o.awaitStatus("is taken by a Job that is not this object's")
	o.annotate("job-failure-policy=Ignore")
	o.awaitGone()
	if live := theirs.live(); live.Generation != 1 || len(live.Annotations) > 0 {
		s.Errorf("their Job was changed: %v", live)
	}
}

// Refused deletes keep the namespace from being emptied until the lease has ended.
func namespaceTerminates(s *scene) {
	o := s.configMap("late", s.script("backup", "true"), "job-failure-policy=Keep")
	namespace := s.in("").find(namespaces, s.namespace)
	lift := s.refuse("DELETE", "true", o.tryDelete)
	program.Must(s, s.typed.CoreV1().Namespaces().Delete(s.Context(), s.namespace, metav1.DeleteOptions{}))
	namespace.annotate("expires=2020-01-01", announced, s.in(chart.Namespace).script("too-late", "true"))
	o.annotate("ttl=1s")
	o.awaitStatus("namespace terminating is being deleted")
	lift()
	s.eventually(func() error {
		if _, err := s.typed.CoreV1().Namespaces().Get(s.Context(), s.namespace, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("something holds the namespace"), err)
		}
		return nil
	})
	o.mustHaveHadJobs(0)
	namespace.mustHaveHadJobs(0)
}
