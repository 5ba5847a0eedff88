// Package retry runs a CronJob's failed run again, and prunes the Jobs of those retries.
package retry

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/jobs/internal/job"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/timers"
	"github.com/sweepd/sweepd/queue"
)

const (
	queueName = "retries"
	workers   = 4
)

// Options are what a Retrier needs. Only QueueMetrics may be nil.
type Options struct {
	// MaxAttempts caps what a CronJob may ask for.
	MaxAttempts int
	Client      *apicache.Client
	// Jobs is run by the caller, who passes its changes on to JobChanged, and calls QueueAll after each listing.
	Jobs         *apicache.Cache[job.Job]
	Policy       *policy.Policy
	Deleter      *gc.Deleter
	Log          *slog.Logger
	Metrics      *Metrics
	QueueMetrics *queue.Metrics
}

// Retrier takes each CronJob's chain of retries from step to step.
type Retrier struct {
	client   kubernetes.Interface
	jobs     *apicache.Cache[job.Job]
	cronJobs *apicache.Cache[cronJob]
	policy   *policy.Policy
	deleter  *gc.Deleter
	writer   *writer
	queue    *timers.Queue[apicache.Key]
	runs     runIndex
}

// New returns a Retrier. The caller must call Run.
func New(options Options) *Retrier {
	r := &Retrier{
		client: options.Client.Typed, jobs: options.Jobs, policy: options.Policy, deleter: options.Deleter,
		writer: &writer{
			client: options.Client.Typed.BatchV1(), deleter: options.Deleter, log: options.Log, metrics: options.Metrics,
		},
		runs: runIndex{byCronJob: map[apicache.Key]map[string]seenJob{}},
	}
	r.queue = timers.NewQueue(queue.Options[apicache.Key]{
		Name: queueName, Workers: workers, Handle: r.handle, Metrics: options.QueueMetrics,
		OnError: func(_ apicache.Key, err error) {
			options.Log.Error("failed; will try again", "queue", queueName, "err", err)
		},
	})
	r.cronJobs = apicache.New(options.Client, apicache.Options[*batchv1.CronJob, cronJob]{
		Resource: "cronjobs.batch",
		Typed: func(clients apicache.Clients) apicache.Source {
			return apicache.From(clients.Typed.BatchV1().CronJobs(""))
		},
		Trim: func(resource apicache.Resource, whole *batchv1.CronJob) *cronJob {
			if options.Deleter.Excludes(whole.Namespace) {
				return nil
			}
			return trimCronJob(options.Policy.Read(resource, whole), whole, options.MaxAttempts)
		},
		OnChange: r.cronJobChanged,
		OnSynced: r.QueueAll,
	})
	policy.OnChange(r.policy, r.cronJobs, r.queue.Add)
	return r
}

// JobChanged takes note of a Job that came, changed or went.
func (r *Retrier) JobChanged(_ apicache.Key, before, after *job.Job) {
	// A Job that a new listing lacks may have ended in any way since it was last seen.
	for _, key := range r.runs.update(before, after, r.jobs.Synced()) {
		r.queue.Add(key)
	}
}

// QueueAll has every CronJob looked at again.
func (r *Retrier) QueueAll() {
	for _, key := range r.cronJobs.Keys() {
		r.queue.Add(key)
	}
}

// Run works until ctx ends.
func (r *Retrier) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { r.cronJobs.Run(ctx) })
	running.Go(func() { r.queue.Run(ctx) })
	running.Wait()
}

// Healthy returns an error if a worker is stuck.
func (r *Retrier) Healthy() error { return r.queue.Healthy() }

// Ready returns the state of the watches of CronJobs and Jobs.
func (r *Retrier) Ready() error { return errors.Join(r.cronJobs.Ready(), r.jobs.Ready()) }

// Timers returns how many CronJobs wait for a time.
func (r *Retrier) Timers() int { return r.queue.Timers() }

func (r *Retrier) cronJobChanged(key apicache.Key, before, after *cronJob) {
	if after != nil && after.problem != "" {
		if before == nil || before.problem != after.problem || before.UID != after.UID {
			message := "No retry will start: " + after.problem
			r.writer.event(after, gc.Event{Warning: true, Reason: "InvalidRetryAnnotation", Message: message})
		}
	}
	r.queue.Add(key)
}

func (r *Retrier) handle(ctx context.Context, key apicache.Key) error {
	c := r.cronJobs.Get(key)
	if c == nil {
		r.queue.Cancel(key)
		r.runs.forgetGone(key)
		r.writer.forget(key)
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
		err = r.writer.record(ctx, c, next)
	case next.start > 0 && now.Before(next.due):
		wakeTimes = append(wakeTimes, next.due)
	case next.start > 0:
		err = r.writer.start(ctx, c, next.start)
	}
	for j, verdict := range retryVerdicts(c, jobs, now) {
		verdict = r.policy.Decide(j.Object).OverDefault(verdict)
		if verdict.Delete {
			err = errors.Join(err, r.delete(ctx, j, verdict.Reason))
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

func (r *Retrier) delete(ctx context.Context, j *job.Job, reason string) error {
	_, err := r.deleter.Delete(ctx, j.Deletion(r.client, reason, "RetryJobDeleted", removalMessages[reason]))
	return err
}

// Plan lists the CronJobs, and returns the verdict on each retry. The caller has loaded the Jobs.
func (r *Retrier) Plan(ctx context.Context, resource string) (findings []policy.Finding, _ error) {
	if resource == "pods" {
		return nil, nil
	}
	if err := r.cronJobs.Load(ctx); err != nil {
		return nil, err
	}
	now := time.Now()
	for _, key := range r.cronJobs.Keys() {
		c := r.cronJobs.Get(key)
		for j, verdict := range retryVerdicts(c, r.runs.of(key, c), now) {
			verdict = r.policy.Decide(j.Object).OverDefault(verdict)
			findings = append(findings, r.policy.FindingOfDefault("retries", j.Object, verdict, removalMessages[verdict.Reason]))
		}
	}
	return findings, nil
}
