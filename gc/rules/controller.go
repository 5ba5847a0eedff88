// Package rules deletes objects of any resource by an operator's rules: by namespace, labels, state and a CEL condition,
// after a TTL or beyond the newest few. What an object says of itself wins over a rule.
package rules

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/rules/internal/brake"
	"github.com/sweepd/sweepd/gc/rules/internal/enforce"
	"github.com/sweepd/sweepd/internal/config"
)

const jobsResource, podsResource = "jobs.batch", "pods"

// Controller applies the rules of each resource on their own, so that a broken resource holds up no other.
type Controller struct {
	enforcers map[string]*enforce.Enforcer
}

// New returns a controller, without calling the API server. The caller must call Run.
func New(cfg config.Controller, shared policy.Shared, metrics *Metrics) *Controller {
	c := &Controller{enforcers: map[string]*enforce.Enforcer{}}
	set := shared.Policy.Rules()
	braking := brake.Options{Rules: set, MaxPercent: cfg.MaxRuleDeletePercent, DryRun: cfg.DryRun, Log: shared.Log}
	if namespace := cmp.Or(cfg.LeaderElection.ResourceNamespace, shared.Namespace); namespace != "" {
		braking.Record = shared.Client.Typed.CoreV1().ConfigMaps(namespace)
	}
	options := enforce.Options{
		Policy: shared.Policy, Client: shared.Client.For("rules"), UseClient: shared.Client.For("rules_use"), Brake: brake.New(braking),
		Deleter: shared.Deleter, Log: shared.Log, Metrics: metrics.rules, QueueMetrics: shared.QueueMetrics,
	}
	// A pod's verdict depends on its Job, so Jobs come first, even without rules of their own.
	if len(set[podsResource]) > 0 {
		c.add(jobsResource, options)
	}
	for resource := range set {
		if c.enforcers[resource] == nil {
			c.add(resource, options)
		}
	}
	return c
}

func (c *Controller) add(resource string, options enforce.Options) {
	options.Resource = resource
	if resource == podsResource {
		options.Jobs = c.enforcers[jobsResource]
	}
	c.enforcers[resource] = enforce.New(options)
}

// Run works until ctx ends, and returns once all of its work has stopped.
func (c *Controller) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	for _, enforcer := range c.enforcers {
		running.Go(func() { enforcer.Run(ctx) })
	}
	<-ctx.Done()
	return nil
}

// Plan is for sweepd-controller plan, in place of Run. It judges the objects of one resource, or of all if that is empty.
func (c *Controller) Plan(ctx context.Context, resource string) (findings []policy.Finding, err error) {
	wanted := func(name string) bool { return resource == "" || resource == name }
	var loading sync.WaitGroup
	failures := make(chan error, len(c.enforcers))
	for name, enforcer := range c.enforcers {
		if wanted(name) || name == jobsResource && resource == podsResource {
			loading.Go(func() { failures <- enforcer.Load(ctx) })
		}
	}
	loading.Wait()
	close(failures)
	for failure := range failures {
		err = errors.Join(err, failure)
	}
	for name, enforcer := range c.enforcers {
		if wanted(name) {
			findings = append(findings, enforcer.Findings(ctx)...)
		}
	}
	return findings, err
}

// Healthy returns an error if a worker is stuck.
func (c *Controller) Healthy() (err error) {
	for _, enforcer := range c.enforcers {
		err = errors.Join(err, enforcer.Healthy())
	}
	return err
}

// Ready returns an error until each resource is listed, or known to be missing, broken or forbidden.
func (c *Controller) Ready() (err error) {
	for _, enforcer := range c.enforcers {
		err = errors.Join(err, enforcer.Ready())
	}
	return err
}
