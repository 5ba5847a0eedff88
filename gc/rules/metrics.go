package rules

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sweepd/sweepd/gc/rules/internal/enforce"
)

// Metrics outlive a Controller.
type Metrics struct {
	rules *enforce.Metrics
}

// NewMetrics registers the metrics of rules.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	return &Metrics{
		rules: enforce.NewMetrics(registerer),
	}
}
