package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sweepd/sweepd/rotator/retention"
)

// Trigger is why a file is rotated.
type Trigger string

// The triggers. Their values are label values.
const (
	TriggerNone   Trigger = ""
	TriggerSize   Trigger = "size"
	TriggerAge    Trigger = "age"
	TriggerBudget Trigger = "budget"
)

// Metrics are the rotator's counters.
type Metrics struct {
	rotations, dropped, errors *prometheus.CounterVec
	caughtUp, missed           *prometheus.CounterVec
	sizeRatio                  prometheus.Histogram

	ForeignRotations, WatchFallbacks prometheus.Counter
	ReaderWait, UnreadRotations      prometheus.Counter
	compressed, bytesIn, bytesOut    prometheus.Counter
	bucketMetrics
}

// NewMetrics registers the counters.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		bucketMetrics: newBucketMetrics(factory),

		rotations: counters("sweepd_rotations_total", "Log files rotated, by the limit that called for it.", "reason"),
		dropped:   counters("sweepd_dropped_bytes_total", "Bytes of log files deleted, by the limit that called for it.", "reason"),
		errors:    counters("sweepd_errors_total", "Failures of the work on logs. Each is tried again.", "operation"),
		caughtUp:  counters("sweepd_catch_up_bytes_total", "Bytes of logs that a collector has read from catch-up files.", "reader"),
		missed:    counters("sweepd_reader_missed_bytes_total", "Bytes of logs that a reader has not read and will not get.", "reader", "reason"),
		sizeRatio: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "sweepd_rotated_file_size_ratio", Help: "Size of each rotated file over its limit.",
			Buckets: []float64{0.5, 0.75, 0.85, 0.95, 1, 1.1, 1.5, 2, 5, 10},
		}),
		ForeignRotations: counter("sweepd_foreign_rotations_total", "Log files that the kubelet rotated before sweepd did."),
		WatchFallbacks:   counter("sweepd_watch_fallbacks_total", "Times that inotify was out of watches or instances, or lost events."),
		ReaderWait:       counter("sweepd_reader_wait_seconds_total", "Time that rotations waited for readers, summed over containers."),
		UnreadRotations:  counter("sweepd_unread_rotations_total", "Log files of which a reader has missed lines."),
		compressed:       counter("sweepd_compressed_files_total", "Log files compressed."),
		bytesIn:          counter("sweepd_compression_input_bytes_total", "Bytes of log files before compression."),
		bytesOut:         counter("sweepd_compression_output_bytes_total", "Bytes of log files after compression."),
	}
	// A series that starts at zero lets increase() see its first step.
	for _, trigger := range []Trigger{TriggerSize, TriggerAge, TriggerBudget} {
		m.rotations.WithLabelValues(string(trigger))
	}
	for _, reason := range retention.Reasons() {
		m.dropped.WithLabelValues(string(reason))
	}
	for operation := range failureMessages {
		m.errors.WithLabelValues(string(operation))
	}
	return m
}

// Rotated counts a rotation.
func (m *Metrics) Rotated(trigger Trigger, size, limit int64) {
	m.rotations.WithLabelValues(string(trigger)).Inc()
	m.sizeRatio.Observe(float64(size) / float64(limit))
}

// Dropped counts deleted bytes.
func (m *Metrics) Dropped(reason retention.Reason, bytes int64) {
	m.dropped.WithLabelValues(string(reason)).Add(float64(bytes))
}

// Compressed counts a compressed file.
func (m *Metrics) Compressed(plain, compressed int64) {
	m.compressed.Inc()
	m.bytesIn.Add(float64(plain))
	m.bytesOut.Add(float64(compressed))
}
