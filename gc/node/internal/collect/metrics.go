package collect

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/gc/node/internal/judge"
)

// Metrics hold the counts of the passes, which outlive a Collector.
type Metrics struct {
	passes    *prometheus.CounterVec
	reclaimed prometheus.Counter
	stale     *prometheus.GaugeVec

	// The report's running totals: this process's, and once resumed, those of the agents before it.
	mu             sync.Mutex
	resumed        bool
	objects, bytes int64
}

// NewMetrics registers the metrics of the passes.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	m := &Metrics{
		passes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_gc_passes_total", Help: "Passes of the node's collector, by whether all went well.",
		}, []string{"result"}),
		reclaimed: factory.NewCounter(prometheus.CounterOpts{
			Name: "sweepd_gc_reclaimed_bytes_total", Help: "Bytes of logs that the node's collector freed.",
		}),
		stale: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "sweepd_gc_stale_objects", Help: "Leftovers on the node at the start of the last pass.",
		}, []string{"kind"}),
	}
	m.passes.WithLabelValues("ok")
	m.passes.WithLabelValues("failed")
	return m
}

// Reset drops the gauges, which nobody will keep true.
func (m *Metrics) Reset() { m.stale.Reset() }

func (m *Metrics) showStale(items []judge.Item) {
	counts := map[string]float64{
		judge.KindContainer: 0, judge.KindSandbox: 0, judge.KindDirectory: 0, judge.KindRun: 0, judge.KindLink: 0,
	}
	for _, it := range items {
		if it.Stale {
			counts[it.Kind]++
		}
	}
	for kind, count := range counts {
		m.stale.WithLabelValues(kind).Set(count)
	}
}

func (m *Metrics) countPass(err error) {
	result := "ok"
	if err != nil {
		result = "failed"
	}
	m.passes.WithLabelValues(result).Inc()
}

func (m *Metrics) countCollected(bytes int64) {
	m.reclaimed.Add(float64(bytes))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.objects++
	m.bytes += bytes
}

// Totals returns the running totals. The first call takes over those of the saved report.
func (m *Metrics) Totals(saved nodeapi.Totals) (objects, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.resumed {
		m.resumed, m.objects, m.bytes = true, m.objects+saved.CollectedObjects, m.bytes+saved.ReclaimedBytes
	}
	return m.objects, m.bytes
}
