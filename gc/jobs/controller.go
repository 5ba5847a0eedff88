// Package jobs removes finished Jobs and pods once their time is up, and runs a CronJob's failed run again.
package jobs

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/reaper"
	"github.com/sweepd/sweepd/internal/config"
)

const jobsResource, podsResource = "jobs.batch", "pods"

// Controller has three features that share one watch of Jobs.
type Controller struct {
	policy.Parts
	shared  policy.Shared
	ttls    config.Finished
	metrics *Metrics
	jobs    *apicache.Cache[Job]
	// Each of these is nil if its feature is off.
	reaper  *reaper.Reaper
	pods    *finishedPods
	retrier *retrier
}

// Enabled reports whether the settings turn any feature of this package on.
func Enabled(cfg config.Controller) bool {
	return cfg.FinishedJobs.Enabled() || cfg.FinishedPods.Enabled() || cfg.Retries.MaxAttempts > 0
}

// New returns a controller, without calling the API server.
func New(cfg config.Controller, shared policy.Shared, metrics *Metrics) *Controller {
	shared.Client = shared.Client.For("jobs")
	c := &Controller{shared: shared, ttls: cfg.FinishedJobs, metrics: metrics}
	c.jobs = apicache.New(shared.Client, apicache.Options[*batchv1.Job, Job]{
		Resource: jobsResource,
		Typed:    apicache.Jobs,
		Trim: func(resource apicache.Resource, whole *batchv1.Job) *Job {
			if shared.Deleter.Excludes(whole.Namespace) {
				return nil
			}
			return trimJob(shared.Policy.Read(resource, whole), whole)
		},
		OnChange: c.jobChanged,
		OnSynced: c.jobsSynced,
	})
	c.Watches = append(c.Watches, c.jobs)
	if cfg.FinishedJobs.Enabled() {
		c.reaper = reaper.New("jobs", c.judge, shared)
		policy.OnChange(shared.Policy, c.jobs, c.reaper.Schedule)
		c.Workers = append(c.Workers, c.reaper)
	}
	if cfg.FinishedPods.Enabled() {
		c.pods = newFinishedPods(cfg.FinishedPods, shared, c.jobs)
		c.Watches = append(c.Watches, c.pods.pods)
		c.Workers = append(c.Workers, c.pods.reaper)
	}
	if cfg.Retries.MaxAttempts > 0 {
		c.retrier = newRetrier(cfg.Retries, shared, c.jobs, metrics)
		c.Watches = append(c.Watches, c.retrier.cronJobs)
		c.Workers = append(c.Workers, c.retrier.queue)
	}
	return c
}

func (c *Controller) jobChanged(key apicache.Key, before, after *Job) {
	c.metrics.countFinished(before, after)
	if c.reaper != nil {
		c.reaper.Schedule(key)
	}
	if c.pods != nil {
		c.pods.jobChanged(key)
	}
	if c.retrier != nil {
		c.retrier.jobChanged(before, after)
	}
}

func (c *Controller) jobsSynced() {
	c.metrics.forgetAllBut(c.jobs)
	if c.retrier != nil {
		c.retrier.queueAll()
	}
}

func (c *Controller) judge(key apicache.Key, now time.Time) (gc.Verdict, gc.Deletion) {
	found := c.jobs.Get(key)
	if found == nil {
		return gc.Keep(reaper.ReasonGone), gc.Deletion{}
	}
	verdict := c.shared.Policy.Decide(found.Object).OverDefault(jobVerdict(found, c.ttls, now))
	return verdict, found.Deletion(c.shared.Client.Typed, verdict.Reason, "FinishedJobDeleted", explain(found.Finish, verdict))
}

// Plan judges the objects of one resource, or of all if that is empty, in place of Run.
func (c *Controller) Plan(ctx context.Context, resource string) (findings []policy.Finding, err error) {
	planJobs, planPods := resource == "" || resource == jobsResource, resource == "" || resource == podsResource
	if !planJobs && !planPods {
		return nil, nil
	}
	if err := c.jobs.Load(ctx); err != nil {
		return nil, err
	}
	if planJobs && c.reaper != nil {
		for _, key := range c.jobs.Keys() {
			verdict, deletion := c.judge(key, time.Now())
			findings = append(findings, c.shared.Policy.FindingOfDefault("finishedJobs", c.jobs.Get(key).Object, verdict, deletion.Message))
		}
	}
	if planPods && c.pods != nil {
		found, failure := c.pods.plan(ctx)
		findings, err = append(findings, found...), failure
	}
	if planJobs && c.retrier != nil {
		found, failure := c.retrier.plan(ctx)
		findings, err = append(findings, found...), errors.Join(err, failure)
	}
	return findings, err
}
