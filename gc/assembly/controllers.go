package assembly

import (
	"cmp"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/expiry"
	"github.com/sweepd/sweepd/gc/jobs"
	"github.com/sweepd/sweepd/gc/nodeobjects"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/rules"
	"github.com/sweepd/sweepd/internal/config"
)

// builder returns nil if the settings turn its controller off.
type builder func(Options, *gc.Deleter, *policy.Policy) (Controller, error)

func buildRules(o Options, deleter *gc.Deleter, p *policy.Policy) (Controller, error) {
	if len(o.Settings.Rules) == 0 {
		return nil, nil
	}
	return rules.New(rules.Options{
		API: o.API, Deleter: deleter, Policy: p, Log: o.Log, Metrics: o.Metrics.rules, QueueMetrics: o.Metrics.queues,
		MaxDeletePercent: o.Settings.MaxRuleDeletePercent,
		Namespace:        cmp.Or(o.Settings.LeaderElection.ResourceNamespace, o.Namespace),
	})
}

func buildJobs(o Options, deleter *gc.Deleter, p *policy.Policy) (Controller, error) {
	s, off := o.Settings, config.Finished{}
	if s.FinishedJobs == off && s.FinishedPods == off && s.Retries.MaxAttempts == 0 {
		return nil, nil
	}
	ttl := func(finished config.Finished) jobs.TTL {
		return jobs.TTL{AfterSucceeded: finished.TTLAfterSucceeded.Std(), AfterFailed: finished.TTLAfterFailed.Std()}
	}
	return jobs.New(jobs.Options{
		API: o.API, Deleter: deleter, Policy: p, Log: o.Log, Metrics: o.Metrics.jobs, QueueMetrics: o.Metrics.queues,
		Jobs:       ttl(s.FinishedJobs),
		Pods:       ttl(s.FinishedPods),
		MaxRetries: s.Retries.MaxAttempts,
	})
}

func buildNodeObjects(o Options, deleter *gc.Deleter, p *policy.Policy) (Controller, error) {
	settings := o.Settings.NodeObjects
	if settings.Interval == 0 || len(settings.Resources) == 0 {
		return nil, nil
	}
	options := nodeobjects.Options{
		API: o.API, Deleter: deleter, Policy: p, Log: o.Log, Metrics: o.Metrics.nodeObjects,
		Interval:        settings.Interval.Std(),
		MaxStalePercent: settings.MaxStalePercent,
	}
	for _, entry := range settings.Resources {
		options.Resources = append(options.Resources, nodeobjects.Resource{
			Name: entry.Resource, Namespace: entry.Namespace, NodeNameLabel: entry.NodeNameLabel,
		})
	}
	return nodeobjects.New(options)
}

func buildExpiry(o Options, deleter *gc.Deleter, p *policy.Policy) (Controller, error) {
	leases, jobs := o.Settings.Expiry, o.Settings.CleanupJobs
	if len(leases.Resources) == 0 {
		return nil, nil
	}
	return expiry.New(expiry.Options{
		API: o.API, Deleter: deleter, Policy: p, Log: o.Log, Metrics: o.Metrics.expiry, QueueMetrics: o.Metrics.queues,
		Resources:        leases.Resources,
		AnnotationPrefix: leases.AnnotationPrefix,
		WarnBefore:       leases.WarnBefore.Std(),
		CleanupJobs: expiry.CleanupJobs{
			Enabled: jobs.Enabled, Namespace: o.Namespace, DefaultImage: jobs.DefaultImage, AllowedImages: jobs.AllowedImages,
		},
	})
}
