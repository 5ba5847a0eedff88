package cleanup

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/expiry/internal/lease"
	"github.com/sweepd/sweepd/gc/expiry/internal/store"
	"github.com/sweepd/sweepd/gc/expiry/internal/writer"
	"github.com/sweepd/sweepd/gc/timers"
	"github.com/sweepd/sweepd/queue"
)

// WatcherOptions are what a Watcher needs. Only QueueMetrics may be nil.
type WatcherOptions struct {
	// Namespace is where the Jobs of cluster-scoped objects run.
	Namespace string
	Client    *apicache.Client
	Store     *store.Store
	// Runner hears of each Job that an object may be waiting for.
	Runner       *Runner
	Reporter     *Reporter
	Writer       *writer.Writer
	Deleter      *gc.Deleter
	QueueMetrics *queue.Metrics
}

// Watcher follows each cleanup Job to its end, whether or not its object waits or is even there.
type Watcher struct {
	options WatcherOptions
	jobs    *apicache.Cache[jobEntry]
	queue   *timers.Queue[apicache.Key]
}

// NewWatcher returns a Watcher. The caller must call Run.
func NewWatcher(options WatcherOptions) *Watcher {
	w := &Watcher{options: options}
	w.jobs = apicache.New(options.Client, apicache.Options[*batchv1.Job, jobEntry]{
		Resource: "jobs.batch", LabelSelector: subjectKey,
		Typed: apicache.Jobs,
		Trim: func(_ apicache.Resource, whole *batchv1.Job) *jobEntry {
			if job := readJob(whole, options.Namespace); job != nil && options.Store.Lists(job.subject.Resource) {
				return job
			}
			return nil
		},
		OnChange: w.jobChanged,
	})
	w.queue = timers.NewQueue(queue.Options[apicache.Key]{
		Name: "expiry_jobs", Workers: 2, Metrics: options.QueueMetrics, Handle: w.handle,
		OnError: func(key apicache.Key, err error) { options.Writer.LogRetry("jobs.batch", key, err) },
	})
	return w
}

// Run works until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { w.jobs.Run(ctx) })
	running.Go(func() { w.queue.Run(ctx) })
	running.Wait()
}

// Healthy returns an error if a worker is stuck.
func (w *Watcher) Healthy() error { return w.queue.Healthy() }

// Ready returns the state of the watch.
func (w *Watcher) Ready() error { return w.jobs.Ready() }

// Timers returns how many Jobs wait for their deadline.
func (w *Watcher) Timers() int { return w.queue.Timers() }

func (w *Watcher) jobChanged(key apicache.Key, before, after *jobEntry) {
	if before != nil && (after == nil || after.job.UID != before.job.UID) {
		last := *before
		last.gone = true
		if last.stage == started { // It went before handle could mark it.
			w.options.Reporter.ended(&last, last.resultAt(time.Now()))
		}
		w.options.Runner.jobChanged(&last)
	}
	if after != nil {
		w.options.Runner.jobChanged(after)
	}
	w.queue.Add(key)
}

func (w *Watcher) handle(ctx context.Context, key apicache.Key) error {
	w.queue.Cancel(key)
	switch job := w.jobs.Get(key); {
	case job != nil && job.stage == held:
		return w.deleteIfAbandoned(ctx, key, job)
	case job != nil && job.stage == started:
		return w.reportIfEnded(ctx, key, job)
	}
	return nil
}

func (w *Watcher) reportIfEnded(ctx context.Context, key apicache.Key, job *jobEntry) error {
	how := job.resultAt(time.Now())
	if how.Outcome == pending {
		w.queue.AddAt(key, job.deadline)
		return nil
	}
	var stop []operation
	if job.result.Outcome == pending { // Kubernetes started its own clock late, or not at all.
		stop = append(stop, set("/spec/activeDeadlineSeconds", 1))
	}
	if err := advance(ctx, w.options.Client.Typed, job, reported, stop...); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("mark the Job as reported: %w", err)
	}
	w.options.Reporter.ended(job, how)
	return nil
}

// deleteIfAbandoned deletes a Job that never ran, since its object was renewed or removed just as it was made.
func (w *Watcher) deleteIfAbandoned(ctx context.Context, key apicache.Key, job *jobEntry) error {
	if w.wanted(job) || !w.options.Store.Synced(job.subject.Resource) || time.Since(job.created) < settleTime {
		w.queue.AddAt(key, time.Now().Add(settleTime))
		return nil
	}
	_, err := w.options.Deleter.Delete(ctx, gc.Deletion{
		Object: job.job, Reason: "cleanup_job_abandoned",
		Message: "Its object was renewed or removed before it could start",
		Remove: func(ctx context.Context, options metav1.DeleteOptions) error {
			return w.options.Client.Typed.BatchV1().Jobs(key.Namespace).Delete(ctx, key.Name, options)
		},
	})
	return err
}

func (w *Watcher) wanted(job *jobEntry) bool {
	e := w.options.Store.Get(job.subject.key())
	if e == nil || e.UID != job.subject.UID || !e.Lease.Cleanup {
		return false
	}
	recorded := strings.Contains(e.Lease.Marks.CleanupJob, string(job.job.UID))
	return recorded || w.options.Store.Judge(e, time.Now()).Phase == lease.Expired
}
