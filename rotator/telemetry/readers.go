package telemetry

import "github.com/prometheus/client_golang/prometheus"

// MissReason is why a reader did not get lines.
type MissReason string

// The reasons. Their values are label values.
const (
	Dropped        MissReason = "dropped"
	OtherCollector MissReason = "other_collector"
	NoCatchUp      MissReason = "no_catch_up"
	ReaderGone     MissReason = "reader_gone"
	LogRemoved     MissReason = "log_removed"
)

// AddReader starts a reader's series at zero, which lets increase() see their first step.
func (m *Metrics) AddReader(reader string) {
	m.caughtUp.WithLabelValues(reader)
	for _, reason := range []MissReason{Dropped, OtherCollector, NoCatchUp, ReaderGone, LogRemoved} {
		m.missed.WithLabelValues(reader, string(reason))
	}
}

// ForgetReader ends a reader's series.
func (m *Metrics) ForgetReader(reader string) {
	m.caughtUp.DeleteLabelValues(reader)
	m.missed.DeletePartialMatch(prometheus.Labels{"reader": reader})
}

// CaughtUp counts bytes that a collector has read from a catch-up file.
func (m *Metrics) CaughtUp(reader string, bytes int64) {
	m.caughtUp.WithLabelValues(reader).Add(float64(bytes))
}

// Missed counts bytes that a reader will never get.
func (m *Metrics) Missed(reader string, reason MissReason, bytes int64) {
	m.missed.WithLabelValues(reader, string(reason)).Add(float64(bytes))
}
