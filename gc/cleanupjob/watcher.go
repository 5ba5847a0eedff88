package cleanupjob

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/queue"
)

func (r *Runner) watchJobs(resources []string) {
	r.jobs = apicache.New(r.Client.For("cleanup_jobs"), apicache.Options[*batchv1.Job, jobEntry]{
		Resource: "jobs.batch", LabelSelector: subjectKey,
		Typed: apicache.Jobs,
		Trim: func(_ apicache.Resource, whole *batchv1.Job) *jobEntry {
			if job := readJob(whole, r.Namespace); job != nil && slices.Contains(resources, job.subject.Resource) {
				return job
			}
			return nil
		},
		OnChange: r.jobChanged,
	})
	r.queue = queue.New(queue.Options[apicache.Key]{
		Name: "expiry_jobs", Workers: 2, Metrics: r.QueueMetrics, Handle: r.handle,
		OnError: func(key apicache.Key, err error) {
			if !errors.Is(err, gc.ErrChanged) && !apierrors.IsConflict(err) {
				r.Log.Error("a step of an expiry failed; will try again", "resource", "jobs.batch", "name", key.String(), "err", err)
			}
		},
	})
	r.Parts = policy.Parts{Watches: apicache.Group{r.jobs}, Workers: []policy.Worker{r.queue}}
}

// Timers returns how many Jobs wait for their deadline.
func (r *Runner) Timers() int { return r.queue.Timers() }

func (r *Runner) jobChanged(key apicache.Key, before, after *jobEntry) {
	if before != nil && (after == nil || after.job.UID != before.job.UID) {
		last := *before
		last.gone = true
		if last.stage == started { // It went before handle could mark it.
			r.reportEnd(&last, last.resultAt(time.Now()))
		}
		r.tellObject(&last)
	}
	if after != nil {
		r.tellObject(after)
	}
	r.queue.Add(key)
}

// tellObject remembers a Job for the object that waits for it, and brings a pass if the Job has ended.
func (r *Runner) tellObject(job *jobEntry) {
	waits := false
	r.waiting.ifPresent(job.subject.key(), func(state *waitState) {
		waits = true
		if state.lastJob == nil || !job.created.Before(state.lastJob.created) {
			state.lastJob = job
		}
	})
	if waits && job.resultAt(time.Now()).Outcome != pending {
		r.objects.JobEnded(job.subject.key())
	}
}

func (r *Runner) handle(ctx context.Context, key apicache.Key) error {
	r.queue.Cancel(key)
	switch job := r.jobs.Get(key); {
	case job != nil && job.stage == held:
		return r.deleteIfAbandoned(ctx, key, job)
	case job != nil && job.stage == started:
		return r.reportIfEnded(ctx, key, job)
	case job != nil && job.stage == reported && job.dueTTL != nil:
		return r.setTTLIfRecorded(ctx, key, job)
	}
	return nil
}

func (r *Runner) reportIfEnded(ctx context.Context, key apicache.Key, job *jobEntry) error {
	how := job.resultAt(time.Now())
	if how.Outcome == pending {
		r.queue.AddAt(key, job.deadline)
		return nil
	}
	var stop []operation
	if job.result.Outcome == pending { // Kubernetes started its own clock late, or not at all.
		stop = append(stop, set("/spec/activeDeadlineSeconds", 1))
	}
	if err := advance(ctx, r.Client.Typed, job, reported, stop...); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("mark the Job as reported: %w", err)
	}
	r.reportEnd(job, how)
	return nil
}

// setTTLIfRecorded lets Kubernetes remove a Job, once its object no longer needs it to learn the result.
func (r *Runner) setTTLIfRecorded(ctx context.Context, key apicache.Key, job *jobEntry) error {
	object := r.objects.Lookup(job.subject.key(), job.subject.UID)
	if state := object.recordOf(job); object.Unknown || state != nil && state.Outcome == pending {
		r.queue.AddAt(key, time.Now().Add(time.Second))
		return nil
	}
	err := advance(ctx, r.Client.Typed, job, reported, set("/spec/ttlSecondsAfterFinished", *job.dueTTL))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("set the Job's TTL: %w", err)
	}
	return nil
}

// deleteIfAbandoned deletes a Job that never ran, since its object was renewed or removed just as it was made.
func (r *Runner) deleteIfAbandoned(ctx context.Context, key apicache.Key, job *jobEntry) error {
	object := r.objects.Lookup(job.subject.key(), job.subject.UID)
	mayBeWanted := object.Unknown || object.Expired || object.recordOf(job) != nil
	if mayBeWanted || time.Since(job.created) < settleTime {
		r.queue.AddAt(key, time.Now().Add(settleTime))
		return nil
	}
	_, err := r.Deleter.Delete(ctx, gc.Deletion{
		Object: job.job, Reason: "cleanup_job_abandoned",
		Message: "Its object was renewed or removed before it could start",
		Remove: func(ctx context.Context, options metav1.DeleteOptions) error {
			return r.Client.Typed.BatchV1().Jobs(key.Namespace).Delete(ctx, key.Name, options)
		},
	})
	return err
}
