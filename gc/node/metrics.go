package node

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sweepd/sweepd/gc"
)

// Metrics hold the counts of the passes, which outlive a Collector.
type Metrics struct {
	deletions *gc.Metrics
	passes    *prometheus.CounterVec
	reclaimed prometheus.Counter
	stale     *prometheus.GaugeVec

	// The report's running totals: this process's, and once resumed, those of the agents before it.
	mu             sync.Mutex
	resumed        bool
	objects, bytes int64
}

// NewMetrics registers the sweepd_gc_* metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	m := &Metrics{
		deletions: gc.NewMetrics(registerer),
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

func (m *Metrics) showStale(items []Item) {
	counts := map[string]float64{
		kindContainer: 0, kindSandbox: 0, kindDirectory: 0, kindRun: 0, kindLink: 0,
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

// Totals returns the objects and bytes collected so far. The first call adds those that earlier agents reported.
func (c *Collector) Totals(earlierObjects, earlierBytes int64) (objects, bytes int64) {
	m := c.options.Metrics
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.resumed {
		m.resumed, m.objects, m.bytes = true, m.objects+earlierObjects, m.bytes+earlierBytes
	}
	return m.objects, m.bytes
}
