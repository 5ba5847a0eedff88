package jobs

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/queue"
)

// retrier takes each CronJob's chain of retries from step to step, and prunes the Jobs of those retries.
type retrier struct {
	policy.Shared
	metrics  *Metrics
	jobs     *apicache.Cache[Job]
	cronJobs *apicache.Cache[cronJob]
	queue    *queue.Queue[apicache.Key]
	runs     runIndex
	// dryRunLogged holds, for each CronJob, the name of the Job that a dry run last logged.
	dryRunLogged sync.Map
}

func newRetrier(cfg config.Retries, shared policy.Shared, jobs *apicache.Cache[Job], metrics *Metrics) *retrier {
	r := &retrier{Shared: shared, metrics: metrics, jobs: jobs, runs: runIndex{byCronJob: map[apicache.Key]map[string]seenJob{}}}
	r.queue = queue.New(queue.Options[apicache.Key]{
		Name: "retries", Workers: 4, Handle: r.handle, Metrics: r.QueueMetrics,
		OnError: func(_ apicache.Key, err error) { r.Log.Error("failed; will try again", "queue", "retries", "err", err) },
	})
	r.cronJobs = apicache.New(r.Client, apicache.Options[*batchv1.CronJob, cronJob]{
		Resource: "cronjobs.batch",
		Typed:    apicache.CronJobs,
		Trim: func(resource apicache.Resource, whole *batchv1.CronJob) *cronJob {
			if r.Deleter.Excludes(whole.Namespace) {
				return nil
			}
			return trimCronJob(r.Policy.Read(resource, whole), whole, cfg.MaxAttempts)
		},
		OnChange: r.cronJobChanged,
		OnSynced: r.queueAll,
	})
	policy.OnChange(r.Policy, r.cronJobs, r.queue.Add)
	return r
}

func (r *retrier) jobChanged(before, after *Job) {
	// A Job that a new listing lacks may have ended in any way since it was last seen.
	for _, key := range r.runs.update(before, after, r.jobs.Synced()) {
		r.queue.Add(key)
	}
}

func (r *retrier) queueAll() {
	for _, key := range r.cronJobs.Keys() {
		r.queue.Add(key)
	}
}

func (r *retrier) cronJobChanged(key apicache.Key, before, after *cronJob) {
	if after != nil && after.problem != "" {
		if before == nil || before.problem != after.problem || before.UID != after.UID {
			message := "No retry will start: " + after.problem
			r.event(after, gc.Event{Warning: true, Reason: "InvalidRetryAnnotation", Message: message})
		}
	}
	r.queue.Add(key)
}

func (r *retrier) handle(ctx context.Context, key apicache.Key) error {
	c := r.cronJobs.Get(key)
	if c == nil {
		r.queue.Cancel(key)
		r.runs.forgetGone(key)
		r.dryRunLogged.Delete(key)
		return nil
	}
	jobs := r.runs.of(key, c)
	if !r.jobs.Synced() || !r.cronJobs.Synced() {
		return nil
	}
	now := time.Now()
	var wakeTimes []time.Time
	var err error
	switch next := nextStep(c, jobs, now); {
	case next.record != nil:
		err = r.record(ctx, c, next)
	case next.start > 0 && now.Before(next.due):
		wakeTimes = append(wakeTimes, next.due)
	case next.start > 0:
		err = r.start(ctx, c, next.start)
	}
	for j, verdict := range retryVerdicts(c, jobs, now) {
		verdict = r.Policy.Decide(j.Object).OverDefault(verdict)
		if verdict.Delete {
			_, failure := r.Deleter.Delete(ctx, j.Deletion(r.Client.Typed, verdict.Reason, "RetryJobDeleted", removalMessages[verdict.Reason]))
			err = errors.Join(err, failure)
		} else if !verdict.Due.IsZero() {
			wakeTimes = append(wakeTimes, verdict.Due)
		}
	}
	if len(wakeTimes) == 0 {
		r.queue.Cancel(key)
	} else {
		r.queue.AddAt(key, slices.MinFunc(wakeTimes, time.Time.Compare))
	}
	return err
}

// plan lists the CronJobs, and returns the verdict on each retry. The caller has loaded the Jobs.
func (r *retrier) plan(ctx context.Context) (findings []policy.Finding, _ error) {
	if err := r.cronJobs.Load(ctx); err != nil {
		return nil, err
	}
	now := time.Now()
	for _, key := range r.cronJobs.Keys() {
		c := r.cronJobs.Get(key)
		for j, verdict := range retryVerdicts(c, r.runs.of(key, c), now) {
			verdict = r.Policy.Decide(j.Object).OverDefault(verdict)
			findings = append(findings, r.Policy.FindingOfDefault("retries", j.Object, verdict, removalMessages[verdict.Reason]))
		}
	}
	return findings, nil
}
