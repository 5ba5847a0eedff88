package policy

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/internal/config"
)

// StateOf returns the state of a Job or pod, and since when it holds. The state is empty for any other object.
func StateOf(object metav1.Object) (state string, since time.Time) {
	switch whole := object.(type) {
	case *batchv1.Job:
		finish := FinishOfJob(whole)
		return string(finish.Outcome), finish.At
	case *corev1.Pod:
		finish := FinishOfPod(whole)
		switch {
		case IsEvicted(whole):
			return config.StateEvicted, finish.At
		case whole.Status.Phase == corev1.PodPending:
			return config.StatePending, finish.At
		}
		return string(finish.Outcome), finish.At
	}
	return "", time.Time{}
}

// IsFinished reports whether a state from StateOf is that of a Job or pod that has ended.
func IsFinished(state string) bool { return state != "" && state != config.StatePending }

// exemption returns why a rule that deletes leaves an object to someone else, or matched if it does not.
func exemption(object metav1.Object, state string) trialResult {
	switch whole := object.(type) {
	case *batchv1.Job:
		if whole.Spec.TTLSecondsAfterFinished != nil {
			return hasOwnTTL
		}
		if whole.Labels[RetryAttemptLabel] != "" {
			return isRetry
		}
	case *corev1.Pod:
		if IsStatic(whole) {
			return isStatic
		}
		// As for finishedPods, these owners have no use for a finished pod.
		if IsFinished(state) && (IsReplaceable(whole) || JobOf(whole) != nil) {
			return matched
		}
	}
	if ManagedBy(object) != "" {
		return isManaged
	}
	return matched
}
