package policy

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RetryAttemptLabel is on the Job and the pods of a CronJob's retry.
const RetryAttemptLabel = "sweepd.io/retry-attempt"

// markers are the labels and annotations of tools that hang on, or make again, an object that disappears.
var markers = []string{
	"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/hook", "argocd.argoproj.io/instance",
	"app.kubernetes.io/instance", // How Argo CD tracks by default before version 3.
	"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name",
	"helm.sh/hook", "meta.helm.sh/release-name",
	"app.kubernetes.io/managed-by",
}

// Outcome is also the label of metrics, and the reason of a verdict.
type Outcome string

// The outcomes of a Job or pod.
const (
	Unfinished Outcome = ""
	Succeeded  Outcome = "succeeded"
	Failed     Outcome = "failed"
)

// Finish is how and when a Job or pod finished.
type Finish struct {
	Outcome Outcome
	At      time.Time
}

// FinishOfJob trusts only Complete and Failed: counters and the other conditions come while pods still run.
func FinishOfJob(job *batchv1.Job) Finish {
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			return Finish{Succeeded, Later(condition.LastTransitionTime.Time, job.Status.CompletionTime)}
		case condition.Type == batchv1.JobFailed:
			return Finish{Failed, condition.LastTransitionTime.Time}
		}
	}
	return Finish{}
}

// ManagedBy returns "owned" for an object with an owner, "managed" for one with a tool's marker, and else nothing.
func ManagedBy(meta metav1.Object) string {
	isSet := func(key string) bool { return meta.GetLabels()[key] != "" || meta.GetAnnotations()[key] != "" }
	switch {
	case len(meta.GetOwnerReferences()) > 0:
		return "owned"
	case slices.ContainsFunc(markers, isSet):
		return "managed"
	}
	return ""
}

// Later returns the later of two times. The second may be nil.
func Later(first time.Time, second *metav1.Time) time.Time {
	if second != nil && second.After(first) {
		return second.Time
	}
	return first
}
