package main

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sweepd/sweepd/gc/expiry"
	"github.com/sweepd/sweepd/internal/daemon"
)

// expiryBuilder registers the metrics of expiry, once, and returns the builder of its controller.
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
