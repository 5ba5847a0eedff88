package jobs

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
)

// pod is all that is kept of a finished pod.
type pod struct {
	policy.Object
	policy.Finish
	// leftTo is why finishedPods does not apply to the pod, or empty.
	leftTo string
	// jobName and jobUID are empty unless a Job owns the pod.
	jobName string
	jobUID  types.UID
}

// jobKey has no name if p is nil, or no Job owns the pod.
func (p *pod) jobKey() apicache.Key {
	if p == nil {
		return apicache.Key{}
	}
	return apicache.Key{Namespace: p.Namespace, Name: p.jobName}
}

func trimPod(object policy.Object, whole *corev1.Pod) *pod {
	p := &pod{Object: object, Finish: policy.FinishOfPod(whole)}
	owner := policy.JobOf(whole)
	switch {
	case policy.IsStatic(whole):
		p.leftTo = "static"
	case policy.IsUncounted(whole):
		p.leftTo = "job_needs_it"
	case owner != nil:
		p.jobName, p.jobUID = owner.Name, owner.UID
	case policy.IsReplaceable(whole):
	case !object.OptsIn:
		p.leftTo = policy.ManagedBy(whole)
	}
	return p
}
