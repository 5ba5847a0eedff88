package rules

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
)

// entry is all that is kept of an object.
type entry struct {
	policy.Object
	created time.Time
	// stateSince is when a Job or pod took its state.
	stateSince time.Time
	finished   bool
	// groups holds the object's group under each rule with keepLast that has one for it.
	groups []groupName
	// job is nil unless a Job controls the pod.
	job *jobOwner
	// stamp is nil unless the object has one.
	stamp *stamp
}

type groupName struct {
	rule  *policy.Rule
	value string
}

type jobOwner struct {
	key apicache.Key
	uid types.UID
	// uncounted is set until the Job has counted the pod.
	uncounted bool
}

func trim(object policy.Object, whole metav1.Object, rules []*policy.Rule) *entry {
	state, since := policy.StateOf(whole)
	e := &entry{
		Object: object, created: whole.GetCreationTimestamp().Time,
		stateSince: since, finished: policy.IsFinished(state),
	}
	for _, r := range rules {
		if value, found := groupOf(whole, r); found {
			e.groups = append(e.groups, groupName{r, value})
		}
	}
	if pod, isPod := whole.(*corev1.Pod); isPod {
		if owner := policy.JobOf(pod); owner != nil {
			e.job = &jobOwner{apicache.Key{Namespace: pod.Namespace, Name: owner.Name}, owner.UID, policy.IsUncounted(pod)}
		}
	}
	if text, found := whole.GetAnnotations()[stampKey]; found {
		e.stamp = new(parseStamp(text))
	}
	return e
}

func groupOf(whole metav1.Object, r *policy.Rule) (value string, found bool) {
	switch owners := whole.GetOwnerReferences(); {
	case r.KeepLast == 0:
	case r.GroupBy != "":
		value, found = whole.GetLabels()[r.GroupBy]
	case metav1.GetControllerOfNoCopy(whole) != nil:
		value, found = string(metav1.GetControllerOfNoCopy(whole).UID), true
	case len(owners) == 1:
		value, found = string(owners[0].UID), true
	}
	return value, found
}

// jobKey is zero if e is nil, or no Job controls the object.
func (e *entry) jobKey() apicache.Key {
	if e == nil || e.job == nil {
		return apicache.Key{}
	}
	return e.job.key
}

// groupUnder returns the object's group under a rule, which may be nil. It is zero if there is none.
func (e *entry) groupUnder(r *policy.Rule) groupKey {
	for _, name := range e.groups {
		if name.rule == r {
			return groupKey{name, e.Namespace}
		}
	}
	return groupKey{}
}
