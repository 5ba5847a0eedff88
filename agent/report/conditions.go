package report

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/internal/clip"
)

// check is one of the report's conditions, with its reasons for true and for false.
type check struct {
	condition, good, bad string
	failure              error
	// quiet is set if a failure gets no Event.
	quiet bool
}

func (c check) result() metav1.Condition {
	if c.failure != nil {
		return condition(c.condition, metav1.ConditionFalse, c.bad, c.failure.Error())
	}
	return condition(c.condition, metav1.ConditionTrue, c.good, "")
}

// limitsKnown gets no Event, since the cause is usually the same on every node.
func limitsKnown(limits kubelet.Effective) metav1.Condition {
	const kind = "LimitsKnown"
	switch {
	case limits.Asking:
		return condition(kind, metav1.ConditionFalse, "AskingKubelet", limits.Problem)
	case limits.Has(kubelet.Unknown):
		return condition(kind, metav1.ConditionFalse, "Unknown", limits.Problem)
	case limits.Has(kubelet.Raised):
		return condition(kind, metav1.ConditionTrue, "Raised", limits.Problem)
	}
	return condition(kind, metav1.ConditionTrue, "Known", "")
}

func condition(kind string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: clip.Message(message)}
}

// merge keeps the transition times of the conditions that have not changed.
func merge(before, now []metav1.Condition, at time.Time) []metav1.Condition {
	after := slices.Clone(before)
	for _, condition := range now {
		condition.LastTransitionTime = metav1.NewTime(toSecond(at))
		meta.SetStatusCondition(&after, condition)
	}
	return after
}
