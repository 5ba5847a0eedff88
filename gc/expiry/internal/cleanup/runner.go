// Package cleanup runs an expired object's cleanup Job, once, and deletes the object when the Job allows it.
package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/sweepd/sweepd/gc/expiry/internal/lease"
	"github.com/sweepd/sweepd/gc/expiry/internal/store"
	"github.com/sweepd/sweepd/gc/expiry/internal/writer"
	"github.com/sweepd/sweepd/gc/timers"
	"github.com/sweepd/sweepd/queue"
)

// RunnerOptions are what a Runner needs. Only QueueMetrics may be nil.
type RunnerOptions struct {
	Settings     Settings
	Prefix       lease.Prefix
	Client       kubernetes.Interface
	Store        *store.Store
	Writer       *writer.Writer
	Reporter     *Reporter
	QueueMetrics *queue.Metrics
}

// Runner makes passes over the expired objects that want a Job. A pass never waits:
// it takes the steps that it can, and a change or a timer brings the next one.
type Runner struct {
	options RunnerOptions
	queue   *timers.Queue[store.Key]
	waiting waiting
}

// NewRunner returns a Runner. The caller must call Run.
func NewRunner(options RunnerOptions) *Runner {
	r := &Runner{options: options, waiting: waiting{objects: map[store.Key]*waitState{}}}
	r.queue = timers.NewQueue(queue.Options[store.Key]{
		Name: "expiry_cleanup", Workers: 8, Metrics: options.QueueMetrics, Handle: r.handle,
		OnError: func(key store.Key, err error) { options.Writer.LogRetry(key.Resource, key.Key, err) },
	})
	return r
}

// Add asks for a pass over an expired object.
func (r *Runner) Add(key store.Key) {
	r.waiting.add(key)
	r.queue.Add(key)
}

// Forget is for an object that is gone, or no longer expired.
func (r *Runner) Forget(key store.Key) {
	r.waiting.remove(key)
	r.queue.Cancel(key)
}

// Run works until ctx ends.
func (r *Runner) Run(ctx context.Context) { r.queue.Run(ctx) }

// Healthy returns an error if a worker is stuck.
func (r *Runner) Healthy() error { return r.queue.Healthy() }

// Timers returns how many objects wait for their next pass.
func (r *Runner) Timers() int { return r.queue.Timers() }

// jobChanged brings a pass over the Job's object, if that still waits and the Job has ended.
func (r *Runner) jobChanged(job *jobEntry) {
	key := job.subject.key()
	r.waiting.ifPresent(key, func(state *waitState) {
		if state.lastJob == nil || !job.created.Before(state.lastJob.created) {
			state.lastJob = job
		}
		if job.resultAt(time.Now()).Outcome != pending {
			r.queue.Add(key)
		}
	})
}

// expiry is an expired object, as one pass sees it.
type expiry struct {
	key     store.Key
	live    *metav1.PartialObjectMetadata
	entry   *store.Entry
	verdict lease.Verdict
	// namespace is the Job's.
	namespace  string
	options    jobOptions
	badOptions error
	// omitted names what did not fit in the Job's variables.
	omitted []string
}

func (x *expiry) subject() subject {
	return subjectOf(x.key.Resource, x.entry.Object.Object, x.verdict.Marks.ExpireAt)
}

// handle reads the object anew: the store lacks its options, and might lack the record of its Job.
func (r *Runner) handle(ctx context.Context, key store.Key) error {
	live, err := orNil(r.options.Store.Client(key).Get(ctx, key.Name, metav1.GetOptions{}))
	if err != nil {
		return fmt.Errorf("read the object: %w", err)
	}
	e := r.options.Store.Get(key)
	if live == nil || e == nil || e.ResourceVersion != live.ResourceVersion {
		return nil // The change is on its way to the store, and brings the next pass.
	}
	verdict := r.options.Store.Judge(e, time.Now())
	if verdict.Phase != lease.Expired || !e.Lease.Cleanup {
		return nil
	}
	live.APIVersion, live.Kind = e.APIVersion, e.Kind
	x := &expiry{key: key, live: live, entry: e, verdict: verdict}
	x.namespace = cmp.Or(key.Namespace, r.options.Settings.Namespace)
	x.options, x.badOptions = readJobOptions(r.options.Prefix, live.Annotations, r.options.Settings.DefaultImage)
	return r.pass(ctx, x)
}
