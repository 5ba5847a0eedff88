package cleanupjob

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics count the cleanup Jobs.
type Metrics struct {
	created, completed, failed *prometheus.CounterVec
	duration                   *prometheus.HistogramVec
}

// NewMetrics registers the metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &Metrics{
		created:   counter("sweepd_cleanup_jobs_created_total", "Cleanup Jobs started.", "resource"),
		completed: counter("sweepd_cleanup_jobs_completed_total", "Cleanup Jobs that succeeded.", "resource"),
		failed: counter("sweepd_cleanup_jobs_failed_total",
			"Cleanup Jobs that failed, timed out, vanished or could not start.", "resource", "reason"),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "sweepd_cleanup_job_duration_seconds",
			Help:    "Time from a cleanup Job's start to its end, whatever the outcome.",
			Buckets: []float64{1, 5, 15, 60, 300, 900, 3600},
		}, []string{"resource"}),
	}
}

// Expose starts a resource's counters at zero, so that increase() sees the first count.
func (m *Metrics) Expose(resource string) {
	m.created.WithLabelValues(resource)
	m.completed.WithLabelValues(resource)
	for _, reason := range []outcome{failed, timedOut, lost, notStarted} {
		m.failed.WithLabelValues(resource, string(reason))
	}
	m.duration.WithLabelValues(resource)
}
