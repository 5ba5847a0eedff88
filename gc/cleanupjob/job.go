package cleanupjob

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/sweepd/sweepd/gc"
)

// jobEntry is what is kept of a cleanup Job.
type jobEntry struct {
	job     gc.Object
	subject subject
	stage   stage
	created time.Time
	// deadline is when the Job counts as timed out, though Kubernetes has not said so. A held Job has none.
	deadline time.Time
	// result is what the Job's conditions say, and took the time until then.
	result result
	took   time.Duration
	gone   bool
	// dueTTL is the ttlSecondsAfterFinished that the Job has yet to get, or nil.
	dueTTL *int32
}

// readJob returns nil for a Job that is not a cleanup Job, or that claims an
// object outside its own namespace. Cluster-scoped objects have theirs in ownNamespace, the controller's.
func readJob(job *batchv1.Job, ownNamespace string) *jobEntry {
	e := &jobEntry{
		job:     gc.ObjectOf("batch/v1", "Job", job),
		stage:   stage(job.Annotations[stageKey]),
		created: job.CreationTimestamp.Time,
	}
	err := json.Unmarshal([]byte(job.Annotations[subjectKey]), &e.subject)
	if err != nil || job.Labels[subjectKey] != string(e.subject.UID) ||
		job.Name != e.subject.jobName() || job.Namespace != cmp.Or(e.subject.Namespace, ownNamespace) {
		return nil
	}
	e.deadline, _ = time.Parse(time.RFC3339, job.Annotations[deadlineKey])
	if seconds, ok := parseSeconds(job.Annotations[ttlKey]); ok && job.Spec.TTLSecondsAfterFinished == nil {
		e.dueTTL = &seconds
	}
	for _, condition := range job.Status.Conditions {
		overran := condition.Reason == batchv1.JobReasonDeadlineExceeded
		switch {
		case condition.Status != corev1.ConditionTrue:
			continue
		case condition.Type == batchv1.JobComplete:
			e.result = result{Outcome: completed}
		// Failed waits for the pods to end, which on a dead node they never do.
		case overran && (condition.Type == batchv1.JobFailed || condition.Type == batchv1.JobFailureTarget):
			e.result = result{Outcome: timedOut}
		case condition.Type == batchv1.JobFailed:
			e.result = result{Outcome: failed, Detail: fmt.Sprintf("%s: %.300s", condition.Reason, condition.Message)}
		default:
			continue
		}
		if job.Status.StartTime != nil {
			e.took = max(condition.LastTransitionTime.Sub(job.Status.StartTime.Time), 0)
		}
		break
	}
	return e
}

func (e *jobEntry) resultAt(now time.Time) result {
	switch {
	case e.result.Outcome != pending:
		return e.result
	case !e.deadline.IsZero() && !now.Before(e.deadline):
		return result{Outcome: timedOut}
	case e.gone:
		return result{Outcome: lost}
	}
	return result{}
}
