package main

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sweepd/sweepd/gc/expiry"
	"github.com/sweepd/sweepd/gc/jobs"
	"github.com/sweepd/sweepd/gc/nodeobjects"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/daemon"
)

func jobsBuilder(registerer prometheus.Registerer) builder {
	metrics := jobs.NewMetrics(registerer)
	ttl := func(finished config.Finished) jobs.TTL {
		return jobs.TTL{AfterSucceeded: finished.TTLAfterSucceeded.Std(), AfterFailed: finished.TTLAfterFailed.Std()}
	}
	return func(f frame) (daemon.Service, error) {
		return jobs.New(jobs.Options{
			API: f.api, Deleter: f.deleter, Log: f.log, Metrics: metrics, QueueMetrics: f.queues,
			Jobs: ttl(f.settings.FinishedJobs), Pods: ttl(f.settings.FinishedPods), MaxRetries: f.settings.Retries.MaxAttempts,
		})
	}
}

func nodeObjectsBuilder(registerer prometheus.Registerer) builder {
	metrics := nodeobjects.NewMetrics(registerer)
	return func(f frame) (daemon.Service, error) {
		settings := f.settings.NodeObjects
		if settings.Interval == 0 || len(settings.Resources) == 0 {
			return nil, nil
		}
		options := nodeobjects.Options{
			API: f.api, Deleter: f.deleter, Log: f.log, Metrics: metrics, Interval: settings.Interval.Std(), MaxStalePercent: settings.MaxStalePercent,
		}
		for _, entry := range settings.Resources {
			options.Resources = append(options.Resources, nodeobjects.Resource{Name: entry.Resource, Namespace: entry.Namespace, NodeNameLabel: entry.NodeNameLabel})
		}
		return nodeobjects.New(options)
	}
}

func expiryBuilder(registerer prometheus.Registerer) builder {
	metrics := expiry.NewMetrics(registerer)
	return func(f frame) (daemon.Service, error) {
		leases, jobs := f.settings.Expiry, f.settings.CleanupJobs
		if len(leases.Resources) == 0 {
			return nil, nil
		}
		return expiry.New(expiry.Options{
			API: f.api, Deleter: f.deleter, Log: f.log, Metrics: metrics, QueueMetrics: f.queues,
			Resources: leases.Resources, AnnotationPrefix: leases.AnnotationPrefix, WarnBefore: leases.WarnBefore.Std(),
			CleanupJobs: expiry.CleanupJobs{Enabled: jobs.Enabled, Namespace: f.namespace, DefaultImage: jobs.DefaultImage, AllowedImages: jobs.AllowedImages},
		})
	}
}
