package cleanupjob

import (
	"strings"
	"time"

	"github.com/sweepd/sweepd/gc"
)

// reportStart takes the keys that did not fit in the Job's variables.
func (r *Runner) reportStart(job *jobEntry, omitted []string) {
	object := job.subject.object()
	message := "Started the cleanup Job " + job.job.String()
	if len(omitted) > 0 {
		message += "; too large for its variables, and left out: " + strings.Join(omitted, ", ")
	}
	r.Log.Info("started a cleanup Job", "job", job.job.String(), "kind", object.Kind, "name", object.String())
	r.Deleter.Record(gc.Event{Object: object, Reason: "CleanupJobCreated", Message: message})
	r.metrics.created.WithLabelValues(job.subject.Resource).Inc()
}

// reportEnd is for a Job that was seen to run.
func (r *Runner) reportEnd(job *jobEntry, how result) {
	r.announce(job.subject.object(), job.job.Name, how)
	r.count(job.subject.Resource, how.Outcome)
	took := job.took
	if job.result.Outcome == pending {
		took = time.Since(job.created)
	}
	r.metrics.duration.WithLabelValues(job.subject.Resource).Observe(took.Seconds())
}

func (r *Runner) count(resource string, how outcome) {
	if how == completed {
		r.metrics.completed.WithLabelValues(resource).Inc()
	} else {
		r.metrics.failed.WithLabelValues(resource, string(how)).Inc()
	}
}

func (r *Runner) announce(object gc.Object, job string, how result) {
	message := "The " + how.describe(job)
	r.Log.Info("a cleanup ended", "kind", object.Kind, "name", object.String(), "outcome", how.Outcome, "detail", message)
	reason := "CleanupJobFailed"
	switch how.Outcome {
	case completed:
		reason = "CleanupJobCompleted"
	case timedOut:
		reason = "CleanupJobTimeout"
	}
	r.Deleter.Record(gc.Event{Object: object, Warning: how.Outcome != completed, Reason: reason, Message: message})
}
