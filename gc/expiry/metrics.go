package expiry

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sweepd/sweepd/gc/cleanupjob"
)

// Metrics count leases and cleanup Jobs.
type Metrics struct {
	leases           *prometheus.GaugeVec
	cleanup          *cleanupjob.Metrics
	started, expired *prometheus.CounterVec
	lateness         prometheus.Histogram
}

// NewMetrics registers the metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"resource"})
	}
	return &Metrics{
		leases: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "sweepd_leases", Help: "Objects with a lease, by its state.",
		}, []string{"resource", "state"}),
		cleanup: cleanupjob.NewMetrics(registerer),
		started: counter("sweepd_leases_started_total", "Leases that the controller started, or started again."),
		expired: counter("sweepd_leases_expired_total", "Objects deleted at the end of their lease."),
		lateness: factory.NewHistogram(prometheus.HistogramOpts{
			Name:    "sweepd_lease_lateness_seconds",
			Help:    "Time from a lease's end to the deletion, for objects without a cleanup Job.",
			Buckets: []float64{0.01, 0.05, 0.25, 1, 5, 30, 300},
		}),
	}
}

// expose starts a resource's counters at zero, so that increase() sees the first count.
func (m *Metrics) expose(resource string) {
	m.cleanup.Expose(resource)
	m.started.WithLabelValues(resource)
	m.expired.WithLabelValues(resource)
}
