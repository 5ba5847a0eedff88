// Package expiry owns the leases that annotations put on objects of any kind:
// it writes their times, warns ahead, runs a cleanup Job if the owner wants one,
// and deletes the object. All that must outlive the process is on the objects.
package expiry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/expiry/internal/cleanup"
	"github.com/sweepd/sweepd/gc/expiry/internal/lease"
	"github.com/sweepd/sweepd/gc/expiry/internal/schedule"
	"github.com/sweepd/sweepd/gc/expiry/internal/store"
	"github.com/sweepd/sweepd/gc/expiry/internal/writer"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/queue"
)

// Options configure a Controller.
type Options struct {
	API     *rest.Config
	Deleter *gc.Deleter
	// Resources are named as in RBAC, such as configmaps or deployments.apps.
	Resources []string
	// AnnotationPrefix is sweepd.io if empty.
	AnnotationPrefix string
	// WarnBefore is how long before an expiry the Warning Event comes. Zero means no warning.
	WarnBefore  time.Duration
	CleanupJobs CleanupJobs
	// Policy is how sweepd-controller ranks its controllers and follows sweepd.io/keep-contents. Other programs leave it nil.
	Policy *policy.Policy
	// Log, Metrics and QueueMetrics may be nil.
	Log          *slog.Logger
	Metrics      *Metrics
	QueueMetrics *queue.Metrics
}

// CleanupJobs says whether, where and from which images cleanup Jobs may run.
type CleanupJobs struct {
	Enabled bool
	// Namespace is where the Jobs of cluster-scoped objects run.
	Namespace    string
	DefaultImage string
	// AllowedImages are globs. The default image needs none.
	AllowedImages []string
}

// Controller expires objects.
type Controller struct {
	policy    *policy.Policy
	store     *store.Store
	scheduler *schedule.Scheduler
	runner    *cleanup.Runner
	// watcher is nil if no cleanup Job can run.
	watcher *cleanup.Watcher
}

// New returns a controller, without calling the API server. The caller must call Run.
func New(options Options) (*Controller, error) {
	if options.API == nil || options.Deleter == nil {
		return nil, errors.New("expiry: API and Deleter are required")
	}
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	metrics := cmp.Or(options.Metrics, NewMetrics(nil))
	prefix := lease.Prefix(cmp.Or(options.AnnotationPrefix, "sweepd.io"))
	client, clientErr := apicache.NewClient(options.API, log, metrics.objectCaches)
	// A client of their own keeps the cleanup Jobs' series apart from those of jobs.batch as a listed resource.
	jobClient, jobClientErr := apicache.NewClient(options.API, log, metrics.jobCache)
	if err := cmp.Or(clientErr, jobClientErr); err != nil {
		return nil, err
	}
	for _, resource := range options.Resources {
		metrics.writer.Expose(resource)
		metrics.cleanup.Expose(resource)
	}

	c := &Controller{}
	c.policy = cmp.Or(options.Policy, policy.New(policy.Options{Deleter: options.Deleter, Log: log, LeasePrefix: options.AnnotationPrefix}))
	c.store = store.New(store.Options{
		Resources: options.Resources, Prefix: prefix, WarnBefore: options.WarnBefore,
		Client: client, Policy: c.policy, Deleter: options.Deleter,
		OnChange: func(key store.Key) { c.scheduler.Schedule(key) },
	})
	writes := writer.New(c.store, prefix, options.Deleter, log, metrics.writer)
	reporter := cleanup.NewReporter(writes, log, metrics.cleanup)
	c.runner = cleanup.NewRunner(cleanup.RunnerOptions{
		Settings: cleanup.Settings(options.CleanupJobs), Prefix: prefix,
		Client: client.Typed, Store: c.store, Writer: writes, Reporter: reporter, QueueMetrics: options.QueueMetrics,
	})
	c.scheduler = schedule.New(schedule.Options{
		DryRun: options.Deleter.DryRun(), Store: c.store, Writer: writes, Cleanup: c.runner,
		Log: log, Metrics: metrics.schedule, QueueMetrics: options.QueueMetrics,
	})
	if options.CleanupJobs.Enabled && !options.Deleter.DryRun() {
		c.watcher = cleanup.NewWatcher(cleanup.WatcherOptions{
			Namespace: options.CleanupJobs.Namespace, Client: jobClient, Store: c.store, Runner: c.runner,
			Reporter: reporter, Writer: writes, Deleter: options.Deleter, QueueMetrics: options.QueueMetrics,
		})
	}
	return c, nil
}

// Run works until ctx ends, and returns once all of its work has stopped.
func (c *Controller) Run(ctx context.Context) error {
	var running sync.WaitGroup
	running.Go(func() { c.store.Run(ctx) })
	running.Go(func() { c.scheduler.Run(ctx) })
	running.Go(func() { c.runner.Run(ctx) })
	if c.watcher != nil {
		running.Go(func() { c.watcher.Run(ctx) })
	}
	running.Wait()
	return nil
}

// Plan is for sweepd-controller plan, in place of Run. It judges the objects of one resource, or of all if that is empty.
func (c *Controller) Plan(ctx context.Context, resource string) ([]policy.Finding, error) {
	return c.store.Plan(ctx, resource)
}

// Healthy returns an error if a worker is stuck.
func (c *Controller) Healthy() error {
	err := errors.Join(c.scheduler.Healthy(), c.runner.Healthy())
	if c.watcher != nil {
		err = errors.Join(err, c.watcher.Healthy())
	}
	return err
}

// Ready returns an error until each resource is listed, or known to be missing, broken or forbidden.
func (c *Controller) Ready() error {
	err := c.store.Ready()
	if c.watcher != nil {
		err = errors.Join(err, c.watcher.Ready())
	}
	return err
}
