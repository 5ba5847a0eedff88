package nodeobjects

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/nodeobjects/internal/sweep"
)

// Metrics outlive a Controller.
type Metrics struct {
	resources *apicache.Metrics
	sweeps    *sweep.Metrics
}

// NewMetrics registers the metrics of per-node objects.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	return &Metrics{resources: apicache.NewMetrics(registerer, "nodeobjects"), sweeps: sweep.NewMetrics(registerer)}
}
