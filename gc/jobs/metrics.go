package jobs

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/jobs/internal/finished"
	"github.com/sweepd/sweepd/gc/jobs/internal/retry"
)

// Metrics outlive a Controller, so that the next one counts no Job again.
type Metrics struct {
	resources *apicache.Metrics
	finished  *finished.Counter
	retries   *retry.Metrics
}

// NewMetrics registers the metrics of Jobs and retries.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	return &Metrics{
		resources: apicache.NewMetrics(registerer, "jobs"),
		finished:  finished.NewCounter(registerer),
		retries:   retry.NewMetrics(registerer),
	}
}
