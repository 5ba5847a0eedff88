package rotator

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// trigger is why a file is rotated.
type trigger string

const (
	triggerNone   trigger = ""
	triggerSize   trigger = "size"
	triggerAge    trigger = "age"
	triggerBudget trigger = "budget"
)

// dropReason is the limit for which a file is dropped.
type dropReason string

const (
	dropMaxFiles       dropReason = "max_files"
	dropMaxAge         dropReason = "max_age"
	dropNodeMaxSize    dropReason = "node_max_size"
	dropNodeMinFree    dropReason = "node_min_free"
	dropArchiveTTL     dropReason = "archive_ttl"
	dropArchiveMaxSize dropReason = "archive_max_size"
)

// operation is what can fail.
type operation string

const (
	operationList     operation = "list"
	operationRotate   operation = "rotate"
	operationPrune    operation = "prune"
	operationCompress operation = "compress"
	operationArchive  operation = "archive"
	operationBudget   operation = "budget"
)

var failureMessages = map[operation]string{
	operationList:     "cannot list the containers; will try again",
	operationRotate:   "cannot rotate a log; will try again",
	operationPrune:    "cannot prune a log; will try again",
	operationCompress: "cannot compress a log; it stays plain for now",
	operationArchive:  "cannot keep the archive up to date; will try again",
	operationBudget:   "cannot enforce the node's log budget; will try again",
}

// Metrics can serve one Rotator after another, so that counters outlive a change of settings.
type Metrics struct {
	rotations, dropped, errors       *prometheus.CounterVec
	sizeRatio                        prometheus.Histogram
	foreignRotations, watchFallbacks prometheus.Counter
	compressed, bytesIn, bytesOut    prometheus.Counter

	current atomic.Pointer[Rotator]
}

// NewMetrics registers the rotator's metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	counters := func(name, help, label string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	m := &Metrics{
		rotations: counters("sweepd_rotations_total", "Log files rotated, by the limit that called for it.", "reason"),
		dropped:   counters("sweepd_dropped_bytes_total", "Bytes of log files deleted, by the limit that called for it.", "reason"),
		errors:    counters("sweepd_errors_total", "Failures of the work on logs. Each is tried again.", "operation"),
		sizeRatio: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "sweepd_rotated_file_size_ratio", Help: "Size of each rotated file over its limit.",
			Buckets: []float64{0.5, 0.75, 0.85, 0.95, 1, 1.1, 1.5, 2, 5, 10},
		}),
		foreignRotations: counter("sweepd_foreign_rotations_total", "Log files that the kubelet rotated before sweepd did."),
		watchFallbacks:   counter("sweepd_watch_fallbacks_total", "Times that inotify was out of watches or instances, or lost events."),
		compressed:       counter("sweepd_compressed_files_total", "Log files compressed."),
		bytesIn:          counter("sweepd_compression_input_bytes_total", "Bytes of log files before compression."),
		bytesOut:         counter("sweepd_compression_output_bytes_total", "Bytes of log files after compression."),
	}
	// A series that starts at zero lets increase() see its first step.
	for _, reason := range []trigger{triggerSize, triggerAge, triggerBudget} {
		m.rotations.WithLabelValues(string(reason))
	}
	for _, reason := range []dropReason{dropMaxFiles, dropMaxAge, dropNodeMaxSize, dropNodeMinFree, dropArchiveTTL, dropArchiveMaxSize} {
		m.dropped.WithLabelValues(string(reason))
	}
	for op := range failureMessages {
		m.errors.WithLabelValues(string(op))
	}
	if registerer != nil {
		registerer.MustRegister(stateCollector{m})
	}
	return m
}

var (
	containerLabels = []string{"namespace", "pod", "container"}

	bytesDesc   = prometheus.NewDesc("sweepd_container_log_bytes", "Bytes that a container's log files take on disk.", containerLabels, nil)
	writtenDesc = prometheus.NewDesc("sweepd_container_log_written_bytes_total", "Bytes written to the log of a container's newest run.", containerLabels, nil)
	liveDesc    = prometheus.NewDesc("sweepd_container_log_live_bytes", "Size of a container's live log file.", containerLabels, nil)
	limitDesc   = prometheus.NewDesc("sweepd_container_log_limit_bytes", "Size limit of a container's live log file.", containerLabels, nil)
	nodeDesc    = prometheus.NewDesc("sweepd_node_log_bytes", "Bytes that the logs of all known containers and the archive take on disk.", nil, nil)
	archiveDesc = prometheus.NewDesc("sweepd_archive_bytes", "Bytes that only the archive holds.", nil, nil)
	budgetDesc  = prometheus.NewDesc("sweepd_node_budget_met", "0 while dropping logs cannot meet nodeLogMaxSize or nodeLogMinFree.", nil, nil)
	runtimeDesc = prometheus.NewDesc("sweepd_runtime_up", "1 while the container runtime answers.", nil, nil)
)

// stateCollector reads the running Rotator at each scrape, so a series ends with its container.
type stateCollector struct{ metrics *Metrics }

func (stateCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{bytesDesc, writtenDesc, liveDesc, limitDesc, nodeDesc, archiveDesc, budgetDesc, runtimeDesc} {
		descs <- desc
	}
}

func (s stateCollector) Collect(samples chan<- prometheus.Metric) {
	r := s.metrics.current.Load()
	if r == nil {
		return
	}
	send := func(desc *prometheus.Desc, kind prometheus.ValueType, value int64, labels ...string) {
		// A name that is not UTF-8 costs its own series only.
		if sample, err := prometheus.NewConstMetric(desc, kind, float64(value), labels...); err == nil {
			samples <- sample
		}
	}
	archived := r.keeper.bytes.Load()
	total := archived
	for labels, u := range r.usages() {
		total += u.Bytes
		send(bytesDesc, prometheus.GaugeValue, u.Bytes, labels[:]...)
		send(writtenDesc, prometheus.CounterValue, u.written, labels[:]...)
		send(liveDesc, prometheus.GaugeValue, u.live, labels[:]...)
		send(limitDesc, prometheus.GaugeValue, u.limit, labels[:]...)
	}
	send(nodeDesc, prometheus.GaugeValue, total)
	send(archiveDesc, prometheus.GaugeValue, archived)
	send(budgetDesc, prometheus.GaugeValue, oneIfNil(r.budget.unmet.failedFor(0)))
	send(runtimeDesc, prometheus.GaugeValue, oneIfNil(r.Ready()))
}

func oneIfNil(err error) int64 {
	if err != nil {
		return 0
	}
	return 1
}
