// Package jobs owns what becomes of finished work: it removes Jobs and pods once
// their time is up, and runs a CronJob's failed run again.
package jobs

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/jobs/internal/finished"
	"github.com/sweepd/sweepd/gc/jobs/internal/job"
	"github.com/sweepd/sweepd/gc/jobs/internal/retry"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/queue"
)

// TTL says how long finished work stays. Zero keeps it for good.
type TTL struct {
	AfterSucceeded, AfterFailed time.Duration
}

// Options configure a Controller.
type Options struct {
	API     *rest.Config
	Deleter *gc.Deleter
	// Jobs and Pods are the times for finished Jobs and for finished pods.
	Jobs, Pods TTL
	// MaxRetries caps the retries of one run of a CronJob. Zero turns retries off.
	MaxRetries int
	// Policy is how sweepd-controller ranks its controllers and follows sweepd.io/keep-contents. Other programs leave it nil.
	Policy *policy.Policy
	// Log, Metrics and QueueMetrics may be nil.
	Log          *slog.Logger
	Metrics      *Metrics
	QueueMetrics *queue.Metrics
}

// Controller removes finished Jobs and pods, and retries failed runs.
type Controller struct {
	policy  *policy.Policy
	jobs    *apicache.Cache[job.Job]
	counter *finished.Counter
	// features holds those that are on.
	features []feature
	// retrier is among the features, or nil.
	retrier *retry.Retrier
}

// feature is a part that works from the watch of Jobs.
type feature interface {
	JobChanged(key apicache.Key, before, after *job.Job)
	Run(context.Context)
	Plan(ctx context.Context, resource string) ([]policy.Finding, error)
	Healthy() error
	Ready() error
	Timers() int
}

// New returns a controller. The caller must call Run.
func New(options Options) (*Controller, error) {
	if options.API == nil || options.Deleter == nil {
		return nil, errors.New("jobs: API and Deleter are required")
	}
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	metrics := cmp.Or(options.Metrics, NewMetrics(nil))
	client, err := apicache.NewClient(options.API, log, metrics.resources)
	if err != nil {
		return nil, err
	}
	c := &Controller{counter: metrics.finished}
	c.policy = cmp.Or(options.Policy, policy.New(policy.Options{Deleter: options.Deleter, Log: log}))
	c.jobs = apicache.New(client, apicache.Options[*batchv1.Job, job.Job]{
		Resource: "jobs.batch",
		Typed:    apicache.Jobs,
		Trim: func(resource apicache.Resource, whole *batchv1.Job) *job.Job {
			if options.Deleter.Excludes(whole.Namespace) {
				return nil
			}
			return job.Trim(c.policy.Read(resource, whole), whole)
		},
		OnChange: c.jobChanged,
		OnSynced: c.jobsSynced,
	})

	removal := func(ttl TTL) finished.Options {
		return finished.Options{
			TTL: finished.TTL(ttl), Client: client, Jobs: c.jobs, Policy: c.policy,
			Deleter: options.Deleter, Log: log, QueueMetrics: options.QueueMetrics,
		}
	}
	if options.Jobs != (TTL{}) {
		c.features = append(c.features, finished.NewJobs(removal(options.Jobs)))
	}
	if options.Pods != (TTL{}) {
		c.features = append(c.features, finished.NewPods(removal(options.Pods)))
	}
	if options.MaxRetries > 0 {
		c.retrier = retry.New(retry.Options{
			MaxAttempts: options.MaxRetries, Client: client, Jobs: c.jobs, Policy: c.policy,
			Deleter: options.Deleter, Log: log, Metrics: metrics.retries, QueueMetrics: options.QueueMetrics,
		})
		c.features = append(c.features, c.retrier)
	}
	return c, nil
}

// Run works until ctx ends, and returns once all of its work has stopped.
func (c *Controller) Run(ctx context.Context) error {
	var running sync.WaitGroup
	// With every feature off, the controller has no right to watch anything.
	if len(c.features) > 0 {
		running.Go(func() { c.jobs.Run(ctx) })
	}
	for _, f := range c.features {
		running.Go(func() { f.Run(ctx) })
	}
	<-ctx.Done()
	running.Wait()
	return nil
}

// Plan is for sweepd-controller plan, in place of Run. It judges the objects of one resource, or of all if that is empty.
func (c *Controller) Plan(ctx context.Context, resource string) (findings []policy.Finding, err error) {
	if resource != "" && resource != "jobs.batch" && resource != "pods" {
		return nil, nil
	}
	if err := c.jobs.Load(ctx); err != nil {
		return nil, err
	}
	for _, f := range c.features {
		found, failure := f.Plan(ctx, resource)
		findings, err = append(findings, found...), errors.Join(err, failure)
	}
	return findings, err
}

// Healthy returns an error if a worker is stuck.
func (c *Controller) Healthy() (err error) {
	for _, f := range c.features {
		err = errors.Join(err, f.Healthy())
	}
	return err
}

// Ready returns an error before the first listings, and while the API server is out of reach.
func (c *Controller) Ready() error {
	for _, f := range c.features {
		if err := f.Ready(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Controller) jobChanged(key apicache.Key, before, after *job.Job) {
	c.counter.JobChanged(before, after)
	for _, f := range c.features {
		f.JobChanged(key, before, after)
	}
}

func (c *Controller) jobsSynced() {
	c.counter.ForgetAllBut(c.jobs)
	if c.retrier != nil {
		c.retrier.QueueAll()
	}
}
