package policy

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// replacers make a new pod in place of a finished one, and never look at the old one again.
var replacers = []string{"apps/v1 ReplicaSet", "apps/v1 DaemonSet", "apps/v1 StatefulSet", "v1 ReplicationController"}

var outcomes = map[corev1.PodPhase]Outcome{corev1.PodSucceeded: Succeeded, corev1.PodFailed: Failed}

// FinishOfPod takes the end of the last container, since a pod has no finish time of its own. Where that does
// not tell, as after an eviction, the conditions count too. For an unfinished pod, the time is that of its last change.
func FinishOfPod(pod *corev1.Pod) Finish {
	status := pod.Status
	at := Later(pod.CreationTimestamp.Time, status.StartTime)
	allExited := status.Reason == "" && len(status.ContainerStatuses) > 0
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if exit := container.State.Terminated; exit != nil && !exit.FinishedAt.IsZero() {
			at = Later(at, &exit.FinishedAt)
		} else {
			allExited = false
		}
	}
	for _, condition := range status.Conditions {
		if !allExited || condition.Type == corev1.DisruptionTarget {
			at = Later(at, &condition.LastTransitionTime)
		}
	}
	return Finish{Outcome: outcomes[status.Phase], At: at}
}

// IsEvicted reports whether a pod failed because the kubelet or the cluster took it off its node.
func IsEvicted(pod *corev1.Pod) bool {
	disrupted := func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	}
	return pod.Status.Phase == corev1.PodFailed && (pod.Status.Reason == "Evicted" || slices.ContainsFunc(pod.Status.Conditions, disrupted))
}

// IsStatic reports whether a pod mirrors a file on its node.
func IsStatic(pod *corev1.Pod) bool { return pod.Annotations[corev1.MirrorPodAnnotationKey] != "" }

// IsUncounted reports whether a pod's Job has yet to count it.
func IsUncounted(pod *corev1.Pod) bool {
	return slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer)
}

// JobOf returns the Job that controls a pod, or nil.
func JobOf(pod *corev1.Pod) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.APIVersion == "batch/v1" && owner.Kind == "Job" {
		return owner
	}
	return nil
}

// IsReplaceable reports whether a pod's controller has no use for it once it has finished.
func IsReplaceable(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && slices.Contains(replacers, owner.APIVersion+" "+owner.Kind)
}
