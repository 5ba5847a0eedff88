// Package rules deletes objects of any resource by an operator's rules: by namespace, labels, state and a CEL condition,
// after a TTL or beyond the newest few. What an object says of itself wins over a rule.
package rules

import (
	"context"
	"slices"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
)

const jobsResource, podsResource = "jobs.batch", "pods"

// Controller applies the rules of each resource on their own, so that a broken resource holds up no other.
type Controller struct {
	policy.Parts
	enforcers map[string]*enforcer
}

// New returns a controller, without calling the API server. The caller must call Run or Plan.
func New(cfg config.Controller, shared policy.Shared, metrics *Metrics) *Controller {
	c := &Controller{enforcers: map[string]*enforcer{}}
	brake := newBrake(cfg, shared)
	used := users{}
	for resource, rules := range shared.Policy.Rules() {
		c.enforcers[resource] = newEnforcer(resource, shared, brake, metrics)
		deletes := slices.ContainsFunc(rules, func(r *policy.Rule) bool { return !r.Keep })
		if _, canBeUsed := isNamespaced[resource]; canBeUsed && deletes {
			used[resource] = c.enforcers[resource]
		}
	}
	used.watch(shared.Client.For("rules_use"))
	// A pod's verdict depends on its Job, so Jobs are watched even without rules of their own.
	if pods := c.enforcers[podsResource]; pods != nil {
		if c.enforcers[jobsResource] == nil {
			c.enforcers[jobsResource] = newEnforcer(jobsResource, shared, brake, metrics)
		}
		pods.followJobs(c.enforcers[jobsResource])
	}
	for _, e := range c.enforcers {
		c.Watches = c.Watches.With(e.watches)
		c.Workers = append(c.Workers, e, e.reaper)
		if e.stamps != nil {
			c.Workers = append(c.Workers, e.stamps)
		}
	}
	return c
}

// Plan lists once, in place of Run. It judges the objects of one resource, or of all if that is empty.
func (c *Controller) Plan(ctx context.Context, resource string) (findings []policy.Finding, err error) {
	var wanted []*enforcer
	var watches apicache.Group
	for name, e := range c.enforcers {
		if (resource == "" || resource == name) && len(e.rules) > 0 {
			wanted, watches = append(wanted, e), watches.With(e.watches)
		}
	}
	err = watches.Load(ctx)
	for _, e := range wanted {
		findings = append(findings, e.findings(ctx)...)
	}
	return findings, err
}
