package nodeobjects

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics are shared by the sweepers of all resources.
type Metrics struct {
	stale, refused *prometheus.GaugeVec
	sweeps         *prometheus.CounterVec
}

// NewMetrics registers the metrics of per-node objects.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory, labels := promauto.With(registerer), []string{"resource"}
	return &Metrics{
		stale: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "sweepd_stale_node_objects", Help: "Objects that the last sweep found without a Node, and did not delete.",
		}, labels),
		refused: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "sweepd_node_object_sweep_refused",
			Help: "1 if the last sweep was refused, for want of Nodes or for too many stale objects.",
		}, labels),
		sweeps: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_node_object_sweeps_total", Help: "Sweeps that judged every object, refused ones included.",
		}, labels),
	}
}
