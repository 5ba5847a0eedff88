package gc

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics are shared by all collectors of a program.
type Metrics struct {
	deleted, wouldDelete, failed *prometheus.CounterVec
}

// NewMetrics registers the metrics of deletions.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &Metrics{
		deleted:     counter("sweepd_gc_deleted_total", "Things deleted, each counted once.", "kind", "reason"),
		wouldDelete: counter("sweepd_gc_dry_run_total", "Things that a dry run would have deleted.", "kind", "reason"),
		failed:      counter("sweepd_gc_delete_errors_total", "Attempts to delete that failed.", "kind"),
	}
}
