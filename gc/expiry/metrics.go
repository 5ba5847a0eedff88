package expiry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/expiry/internal/cleanup"
	"github.com/sweepd/sweepd/gc/expiry/internal/schedule"
	"github.com/sweepd/sweepd/gc/expiry/internal/writer"
)

// Metrics are those of leases and cleanup Jobs.
type Metrics struct {
	objectCaches, jobCache *apicache.Metrics

	schedule *schedule.Metrics
	writer   *writer.Metrics
	cleanup  *cleanup.Metrics
}

// NewMetrics registers the metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	return &Metrics{
		objectCaches: apicache.NewMetrics(registerer, "expiry"),
		jobCache:     apicache.NewMetrics(registerer, "cleanup_jobs"),
		schedule:     schedule.NewMetrics(registerer),
		writer:       writer.NewMetrics(registerer),
		cleanup:      cleanup.NewMetrics(registerer),
	}
}
