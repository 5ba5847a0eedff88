package jobs

import (
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/units"
)

// collectKey opts a Job or pod in that would be left to whoever manages it.
const collectKey = "sweepd.io/collect"

// markers are the labels and annotations of tools that hang on, or run again, a Job that disappears.
var markers = []string{
	"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/hook", "argocd.argoproj.io/instance",
	"app.kubernetes.io/instance", // How Argo CD tracks by default before version 3.
	"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name",
	"helm.sh/hook", "meta.helm.sh/release-name",
	"app.kubernetes.io/managed-by",
}

// outcome is also the label of metrics, and the reason of a verdict.
type outcome string

const (
	unfinished outcome = ""
	succeeded  outcome = "succeeded"
	failed     outcome = "failed"
)

// ending is how and when a Job or pod finished.
type ending struct {
	outcome outcome
	at      time.Time
}

// job is all that is kept of a Job.
type job struct {
	gc.Object
	ending
	duration time.Duration
	// leftTo is why the Job is someone else's to remove, or empty.
	leftTo string
	// run is nil unless the Job belongs to a CronJob.
	run *run
}

func trimJob(whole *batchv1.Job) *job {
	j := &job{Object: gc.ObjectOf("batch/v1", "Job", whole), ending: endingOfJob(whole), run: runOf(whole)}
	// Its pods would go with it.
	j.Keep = j.Keep || gc.ObjectOf("v1", "Pod", &whole.Spec.Template).Keep
	if j.outcome != unfinished {
		j.duration = max(j.at.Sub(latest(whole.CreationTimestamp, whole.Status.StartTime)), 0)
	}
	switch {
	case whole.Spec.TTLSecondsAfterFinished != nil:
		j.leftTo = "own_ttl"
	case j.run != nil && j.run.attempt > 0:
		j.leftTo = "retry" // Its chain may still need it.
	case optsIn(whole):
	case len(whole.OwnerReferences) > 0:
		j.leftTo = "owned"
	case hasMarker(whole):
		j.leftTo = "managed"
	}
	return j
}

// endingOfJob trusts only Complete and Failed: counters and the other conditions come while pods still run.
func endingOfJob(whole *batchv1.Job) ending {
	for _, condition := range whole.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			return ending{succeeded, latest(condition.LastTransitionTime, whole.Status.CompletionTime)}
		case condition.Type == batchv1.JobFailed:
			return ending{failed, condition.LastTransitionTime.Time}
		}
	}
	return ending{}
}

func latest(first metav1.Time, second *metav1.Time) time.Time {
	if second != nil && second.After(first.Time) {
		return second.Time
	}
	return first.Time
}

func optsIn(meta metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(meta.GetAnnotations()[collectKey]), "true")
}

func hasMarker(meta metav1.Object) bool {
	return slices.ContainsFunc(markers, func(key string) bool { return meta.GetLabels()[key] != "" || meta.GetAnnotations()[key] != "" })
}

func jobVerdict(j *job, ttl TTL, now time.Time) gc.Verdict {
	if j.leftTo != "" {
		return gc.Keep(j.leftTo)
	}
	return j.verdict(ttl, now)
}

func (e ending) verdict(ttl TTL, now time.Time) gc.Verdict {
	stay := ttl.AfterFailed
	if e.outcome == succeeded {
		stay = ttl.AfterSucceeded
	}
	switch {
	case e.outcome == unfinished:
		return gc.Keep("unfinished")
	case stay <= 0:
		return gc.Keep("no_ttl")
	case e.at.IsZero():
		return gc.Keep("no_finish_time")
	}
	return gc.RemoveAt(e.at.Add(stay), now, string(e.outcome))
}

// explain words a verdict to delete, and spends nothing on any other.
func (e ending) explain(verdict gc.Verdict) string {
	if !verdict.Delete {
		return ""
	}
	return fmt.Sprintf("It %s at %s, and its TTL of %s is up", e.outcome, stamp(e.at), units.Duration(verdict.Due.Sub(e.at)))
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
