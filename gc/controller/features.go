package controller

import (
	"context"
	"slices"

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

// Features are the controllers that the settings turn on, and what they share.
type Features struct {
	policy.Shared
	Controllers []Controller
	// Namespaces must run or be loaded, or the controllers keep everything.
	Namespaces *policy.Namespaces
}

// Check returns the problems of the settings that the config package cannot find.
func Check(cfg config.Controller) []config.Problem { return policy.CheckConditions(cfg.Rules) }

// Build builds the features, without calling the API server. record sends their Events, and is not called in a dry run.
func (p *Program) Build(cfg config.Controller, record func(gc.Event)) (*Features, error) {
	set, err := policy.Compile(cfg.Rules, cfg.ExcludeNamespaces)
	if err != nil {
		return nil, err
	}
	deleter := gc.NewDeleter(gc.Options{
		DryRun:              cfg.DryRun,
		ExcludeNamespaces:   cfg.ExcludeNamespaces,
		MaxDeletesPerSecond: cfg.MaxDeletesPerSecond,
		Record:              record,
		Log:                 p.log,
		Metrics:             p.metrics.deletions,
	})
	f := &Features{Namespaces: policy.NewNamespaces(p.client.For("policy"))}
	f.Shared = policy.Shared{Client: p.client, Deleter: deleter, Namespace: p.namespace, Log: p.log, QueueMetrics: p.metrics.queues}
	f.Policy = policy.New(policy.Options{
		Deleter: deleter, Namespaces: f.Namespaces, Rules: set, Log: p.log,
		LeasePrefix: cfg.Expiry.AnnotationPrefix,
		CanExpire:   func(resource string) bool { return slices.Contains(cfg.Expiry.Resources, resource) },
	})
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
