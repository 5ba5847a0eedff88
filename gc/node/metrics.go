package node

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/node/internal/collect"
)

// Metrics hold the counts of collection and reporting, which outlive a Collector.
type Metrics struct {
	deletions *gc.Metrics
	api       *nodeapi.Metrics
	passes    *collect.Metrics
}

// NewMetrics registers the sweepd_gc_* and sweepd_agent_api_* metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	return &Metrics{
		deletions: gc.NewMetrics(registerer),
		api:       nodeapi.NewMetrics(registerer),
		passes:    collect.NewMetrics(registerer),
	}
}

// reset drops the gauges, which nobody will keep true.
func (m *Metrics) reset() {
	m.passes.Reset()
	m.api.Reset()
}
