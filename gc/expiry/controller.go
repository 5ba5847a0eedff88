// Package expiry ends the leases that annotations put on objects of any kind: it writes their times, warns ahead,
// has a cleanup Job run if the owner wants one, and deletes the object. All that must outlive the process is on the objects.
package expiry

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/cleanupjob"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/queue"
)

// Key names an object of any listed resource.
type Key = cleanupjob.Key

// Controller expires objects.
type Controller struct {
	policy.Parts
	policy.Shared
	prefix     Prefix
	warnBefore time.Duration
	metrics    *Metrics
	caches     map[string]*apicache.Cache[entry]
	due        *queue.Due[Key]
	cleanup    *cleanupjob.Runner
	// phases holds what the gauge counts each lease as. Only schedule uses it while due runs.
	phases map[Key]Phase
}

// New returns a controller, without calling the API server.
func New(cfg config.Controller, shared policy.Shared, metrics *Metrics) *Controller {
	c := &Controller{
		Shared: shared, prefix: Prefix(cfg.Expiry.AnnotationPrefix), warnBefore: cfg.Expiry.WarnBefore.Std(), metrics: metrics,
		caches: map[string]*apicache.Cache[entry]{}, phases: map[Key]Phase{},
	}
	c.due = queue.NewDue(queue.DueOptions[Key]{Lanes: laneWorkers, Plan: c.schedule, OnError: c.logRetry, Metrics: c.QueueMetrics})
	c.cleanup = cleanupjob.New(cfg, shared, cleanupObjects{c}, metrics.cleanup)
	c.Parts = c.cleanup.Parts
	c.Workers = append(c.Workers, c.due)
	for _, resource := range cfg.Expiry.Resources {
		metrics.expose(resource)
		c.watch(resource)
	}
	return c
}

// Run works until ctx ends, and then takes its leases out of the gauge.
func (c *Controller) Run(ctx context.Context) error {
	err := c.Parts.Run(ctx)
	for key := range c.phases {
		c.setPhase(key, Ended)
	}
	return err
}

// schedule says what an object needs now. Two lanes can work on one object
// at once; every write names the version that was judged, so only one wins.
func (c *Controller) schedule(key Key, now time.Time) queue.Work {
	e := c.get(key)
	if e == nil {
		c.setPhase(key, Ended)
		return queue.Work{}
	}
	v := c.judge(e, now)
	isNewPhase := v.Phase != c.phases[key]
	c.setPhase(key, v.Phase)

	lane, wake := route(e.Lease, v, now)
	remove := func(ctx context.Context) error { return c.delete(ctx, key, e, v) }
	switch dryRun := c.Deleter.DryRun(); {
	case lane == noLane:
		return queue.Work{Wake: wake}
	case lane == cleanupLane && dryRun: // A dry run starts no Job, and only logs the deletion.
		return queue.Work{Lane: overdueLane, Do: remove}
	case lane == cleanupLane:
		c.cleanup.Expect(key)
		return queue.Work{Lane: lane, Do: func(ctx context.Context) error { return c.cleanUp(ctx, key) }}
	case v.Phase == Expired:
		return queue.Work{Lane: lane, Do: remove}
	case dryRun:
		if isNewPhase {
			c.Log.Info("dry run: would write the lease", "kind", e.Kind, "name", e.String(), "status", v.Marks.Status)
		}
		return queue.Work{Wake: wake}
	}
	return queue.Work{Lane: lane, Wake: wake, Do: func(ctx context.Context) error { return c.writeLease(ctx, key, e, v) }}
}

func (c *Controller) setPhase(key Key, phase Phase) {
	before := c.phases[key]
	if before == phase {
		return
	}
	if before == Expired {
		c.cleanup.Forget(key)
	}
	if before != Ended {
		c.metrics.leases.WithLabelValues(key.Resource, string(before)).Dec()
	}
	if phase == Ended {
		delete(c.phases, key)
		return
	}
	c.phases[key] = phase
	c.metrics.leases.WithLabelValues(key.Resource, string(phase)).Inc()
}

// logRetry logs a failure that the queue will retry. An object that merely changed is a debug line.
func (c *Controller) logRetry(_ string, key Key, err error) {
	level := slog.LevelError
	if apierrors.IsConflict(err) || errors.Is(err, gc.ErrChanged) {
		level = slog.LevelDebug
	}
	name := gc.Object{Namespace: key.Namespace, Name: key.Name}.String()
	c.Log.Log(context.Background(), level, "a step of an expiry failed; will try again", "resource", key.Resource, "name", name, "err", err)
}
