// Package controller is sweepd-controller: it builds the features that the settings turn on, runs them on the
// elected replica, and sends their Events. A plan gets its features here too, so that it is made by the code that deletes.
package controller

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/expiry"
	"github.com/sweepd/sweepd/gc/jobs"
	"github.com/sweepd/sweepd/gc/nodeobjects"
	"github.com/sweepd/sweepd/gc/rules"
	"github.com/sweepd/sweepd/queue"
)

// Program holds what outlives a change of settings or of the leader.
type Program struct {
	client    *apicache.Client
	namespace string
	log       *slog.Logger
	metrics   metrics
}

// NewProgram makes no call to the API server. namespace is the controller's own.
func NewProgram(api *rest.Config, namespace string, log *slog.Logger, registerer prometheus.Registerer) (*Program, error) {
	metrics := newMetrics(registerer)
	client, err := apicache.NewClient(api, log, metrics.caches)
	if err != nil {
		return nil, err
	}
	return &Program{client: client, namespace: namespace, log: log, metrics: metrics}, nil
}

type metrics struct {
	leading       prometheus.Gauge
	droppedEvents *prometheus.CounterVec
	deletions     *gc.Metrics
	queues        *queue.Metrics
	caches        *apicache.Metrics
	jobs          *jobs.Metrics
	nodeObjects   *nodeobjects.Metrics
	expiry        *expiry.Metrics
	rules         *rules.Metrics
}

func newMetrics(registerer prometheus.Registerer) metrics {
	factory := promauto.With(registerer)
	m := metrics{
		leading: factory.NewGauge(prometheus.GaugeOpts{Name: "sweepd_controller_leader", Help: "1 on the replica that does the work."}),
		droppedEvents: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_events_dropped_total", Help: "Events not sent, since too many waited or the API server refused them.",
		}, []string{"reason"}),
		deletions:   gc.NewMetrics(registerer),
		queues:      queue.NewMetrics(registerer),
		caches:      apicache.NewMetrics(registerer),
		jobs:        jobs.NewMetrics(registerer),
		nodeObjects: nodeobjects.NewMetrics(registerer),
		expiry:      expiry.NewMetrics(registerer),
		rules:       rules.NewMetrics(registerer),
	}
	m.droppedEvents.WithLabelValues("backlog")
	m.droppedEvents.WithLabelValues("error")
	return m
}
