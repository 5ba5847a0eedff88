package controller

import (
	"context"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/expiry"
	"github.com/sweepd/sweepd/gc/jobs"
	"github.com/sweepd/sweepd/gc/nodeobjects"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/rules"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/daemon"
)

// Controller is one feature's. A caller uses Run or Plan, and not both.
type Controller interface {
	daemon.Service
	// Plan judges the objects of one resource, or of all if that is empty. With an error, it returns what it could judge.
	Plan(ctx context.Context, resource string) ([]policy.Finding, error)
}

// Features are the controllers that the settings turn on, and what they share. The Policy must run too, or they keep everything.
type Features struct {
	policy.Shared
	Controllers []Controller
}

// Check returns the problems of the settings that the config package cannot find.
func Check(cfg config.Controller) []config.Problem { return policy.CheckConditions(cfg.Rules) }

// Build builds the features, without calling the API server. record sends their Events, and is not called in a dry run.
func (p *Program) Build(cfg config.Controller, record func(gc.Event)) (*Features, error) {
	deleter := gc.NewDeleter(gc.Options{
		DryRun:              cfg.DryRun,
		ExcludeNamespaces:   cfg.ExcludeNamespaces,
		MaxDeletesPerSecond: cfg.MaxDeletesPerSecond,
		Record:              record,
		Log:                 p.log,
		Metrics:             p.metrics.deletions,
	})
	decider, err := policy.New(cfg, p.client.For("policy"), deleter, p.log)
	if err != nil {
		return nil, err
	}
	f := &Features{Shared: policy.Shared{
		Client: p.client, Deleter: deleter, Policy: decider, Namespace: p.namespace, Log: p.log, QueueMetrics: p.metrics.queues,
	}}
	if len(cfg.Rules) > 0 {
		f.Controllers = append(f.Controllers, rules.New(cfg, f.Shared, p.metrics.rules))
	}
	if len(cfg.Expiry.Resources) > 0 {
		f.Controllers = append(f.Controllers, expiry.New(cfg, f.Shared, p.metrics.expiry))
	}
	if jobs.Enabled(cfg) {
		f.Controllers = append(f.Controllers, jobs.New(cfg, f.Shared, p.metrics.jobs))
	}
	if cfg.NodeObjects.Interval > 0 && len(cfg.NodeObjects.Resources) > 0 {
		f.Controllers = append(f.Controllers, nodeobjects.New(cfg, f.Shared, p.metrics.nodeObjects))
	}
	return f, nil
}
