package jobs

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/policy"
)

// Job is all that is kept of a Job. One watch serves both removal and retries.
type Job struct {
	policy.Object
	policy.Finish
	Duration time.Duration
	// LeftTo is why finishedJobs does not apply to the Job, or empty.
	LeftTo string
	// Run is nil unless the Job belongs to a CronJob.
	Run *Run
}

// trimJob takes a Job, and the policy's reading of it.
func trimJob(object policy.Object, whole *batchv1.Job) *Job {
	j := &Job{Object: object, Finish: policy.FinishOfJob(whole), Run: runOf(whole)}
	if j.Outcome != policy.Unfinished {
		started := policy.Later(whole.CreationTimestamp.Time, whole.Status.StartTime)
		j.Duration = max(j.At.Sub(started), 0)
	}
	switch {
	case whole.Spec.TTLSecondsAfterFinished != nil:
		j.LeftTo = "own_ttl"
	case j.Run != nil && j.Run.Attempt > 0:
		j.LeftTo = "retry" // Its chain may still need it.
	case !object.OptsIn:
		j.LeftTo = policy.ManagedBy(whole)
	}
	return j
}

// Deletion returns the request to delete the Job.
func (j *Job) Deletion(client kubernetes.Interface, reason, eventReason, message string) gc.Deletion {
	return gc.Deletion{
		Object: j.Object.Object, Reason: reason, EventReason: eventReason, Message: message,
		Remove: func(ctx context.Context, options metav1.DeleteOptions) error {
			return client.BatchV1().Jobs(j.Namespace).Delete(ctx, j.Name, options)
		},
	}
}

// formatTime writes a time for a message or an annotation.
func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
