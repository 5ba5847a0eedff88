package rules

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/rules/internal/enforce"
)

// Metrics outlive a Controller.
type Metrics struct {
	objects, use *apicache.Metrics
	rules        *enforce.Metrics
}

// NewMetrics registers the metrics of rules.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	return &Metrics{
		objects: apicache.NewMetrics(registerer, "rules"),
		use:     apicache.NewMetrics(registerer, "rules_use"),
		rules:   enforce.NewMetrics(registerer),
	}
}
