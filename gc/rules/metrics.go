package rules

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sweepd/sweepd/gc/policy"
)

// Metrics are by rule, and outlive a Controller.
type Metrics struct {
	deleted, errors *prometheus.CounterVec
	held            *prometheus.GaugeVec
}

// NewMetrics registers the metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory, labels := promauto.With(registerer), []string{"rule"}
	return &Metrics{
		deleted: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_rule_deleted_total", Help: "Objects that a rule deleted.",
		}, labels),
		errors: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_rule_errors_total", Help: "Objects kept because a rule's condition failed on them, or cost too much.",
		}, labels),
		held: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "sweepd_rule_held", Help: "1 while a new or changed rule waits to be confirmed.",
		}, labels),
	}
}

// expose starts the rules' series at zero, so that increase() sees the first count.
func (m *Metrics) expose(rules []*policy.Rule) {
	for _, r := range rules {
		m.deleted.WithLabelValues(r.Name)
		m.errors.WithLabelValues(r.Name)
		m.held.WithLabelValues(r.Name)
	}
}

// forget ends the gauges of rules that no longer run.
func (m *Metrics) forget(rules []*policy.Rule) {
	for _, r := range rules {
		m.held.DeleteLabelValues(r.Name)
	}
}
