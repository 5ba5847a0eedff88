package queue

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/client-go/util/workqueue"
)

// Metrics are shared by all queues of a program, which differ by name.
type Metrics struct {
	depth, unfinished, longest *prometheus.GaugeVec
	adds, retries              *prometheus.CounterVec
	wait, work                 *prometheus.HistogramVec
}

// NewMetrics registers the sweepd_workqueue_* metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory, labels := promauto.With(registerer), []string{"name"}
	gauge := func(name, help string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	counter := func(name, help string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(1e-4, 10, 6)}, labels)
	}
	return &Metrics{
		depth:      gauge("sweepd_workqueue_depth", "Keys that wait for a worker."),
		unfinished: gauge("sweepd_workqueue_unfinished_work_seconds", "Time spent so far on the keys that workers hold."),
		longest:    gauge("sweepd_workqueue_longest_running_processor_seconds", "Time spent so far on the key held longest."),
		adds:       counter("sweepd_workqueue_adds_total", "Keys put on the queue."),
		retries:    counter("sweepd_workqueue_retries_total", "Keys put off until later, after a failure or by a timer."),
		wait:       histogram("sweepd_workqueue_queue_duration_seconds", "Time that a key waited for a worker."),
		work:       histogram("sweepd_workqueue_work_duration_seconds", "Time that a worker spent on a key."),
	}
}

// provider keeps client-go's interface out of the exported methods of Metrics.
type provider struct{ *Metrics }

func (p provider) NewDepthMetric(name string) workqueue.GaugeMetric {
	return p.depth.WithLabelValues(name)
}

func (p provider) NewAddsMetric(name string) workqueue.CounterMetric {
	return p.adds.WithLabelValues(name)
}

func (p provider) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return p.wait.WithLabelValues(name)
}

func (p provider) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return p.work.WithLabelValues(name)
}

func (p provider) NewUnfinishedWorkSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return p.unfinished.WithLabelValues(name)
}

func (p provider) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return p.longest.WithLabelValues(name)
}

func (p provider) NewRetriesMetric(name string) workqueue.CounterMetric {
	return p.retries.WithLabelValues(name)
}
