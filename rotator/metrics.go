package rotator

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sweepd/sweepd/rotator/readers"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

// Metrics can serve one Rotator after another, so that counters outlive each.
type Metrics struct {
	counters *telemetry.Metrics
	current  atomic.Pointer[Rotator]
}

// NewMetrics registers the rotator's metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	m := &Metrics{counters: telemetry.NewMetrics(registerer)}
	registerer.MustRegister(stateCollector{current: &m.current})
	return m
}

func containerDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"namespace", "pod", "container"}, nil)
}

var (
	bytesDesc   = containerDesc("sweepd_container_log_bytes", "Bytes that a container's log files take on disk.")
	writtenDesc = containerDesc("sweepd_container_log_written_bytes_total", "Bytes written to the log of a container's newest run.")
	liveDesc    = containerDesc("sweepd_container_log_live_bytes", "Size of a container's live log file.")
	limitDesc   = containerDesc("sweepd_container_log_limit_bytes", "Size limit of a container's live log file.")
	historyDesc = containerDesc("sweepd_container_log_history_seconds", "Age of the oldest line of a container's newest run.")
	readersDesc = containerDesc("sweepd_container_log_readers", "Readers that follow a container's log. Absent while there are none.")
	laggingDesc = containerDesc("sweepd_container_log_reader_lagging", "1 while a reader of a container's log lags. Absent otherwise.")
	loudDesc    = containerDesc("sweepd_container_log_loud", "1 while a container floods its log. Absent otherwise.")

	nodeDesc      = prometheus.NewDesc("sweepd_node_log_bytes", "Bytes that the logs of all known containers and the archive take on disk.", nil, nil)
	archiveDesc   = prometheus.NewDesc("sweepd_archive_bytes", "Bytes that only the archive holds.", nil, nil)
	lagDesc       = prometheus.NewDesc("sweepd_reader_lag_bytes", "Bytes of logs that a reader has yet to read, those that it is owed included.", []string{"reader"}, nil)
	budgetDesc    = prometheus.NewDesc("sweepd_node_budget_met", "0 while dropping logs cannot meet nodeLogMaxSize or nodeLogMinFree.", nil, nil)
	runtimeDesc   = prometheus.NewDesc("sweepd_runtime_up", "1 while the container runtime answers.", nil, nil)
	largestDesc   = prometheus.NewDesc("sweepd_largest_file_ratio", "Largest size over its limit that a live file of a known container was seen to have.", nil, nil)
	unsentDesc    = prometheus.NewDesc("sweepd_bucket_lag_seconds", "Time since all the node's lines were last known to be in the bucket. 0 without one.", nil, nil)
	wouldDropDesc = prometheus.NewDesc("sweepd_would_drop_bytes", "Bytes that the limits would drop now but for observeOnly.", nil, nil)
)

// stateCollector reads the running Rotator at each scrape, so a series ends with its container.
type stateCollector struct{ current *atomic.Pointer[Rotator] }

func (stateCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		bytesDesc, writtenDesc, liveDesc, limitDesc, historyDesc, readersDesc, laggingDesc, loudDesc,
		lagDesc, nodeDesc, archiveDesc, budgetDesc, runtimeDesc, largestDesc, wouldDropDesc, unsentDesc,
	} {
		descs <- desc
	}
}

func (s stateCollector) Collect(samples chan<- prometheus.Metric) {
	r := s.current.Load()
	if r == nil {
		return
	}
	archived, _ := r.pruner.ArchiveBytes()
	total, largest := archived, 0.0
	summaries := r.summaries()
	for labels, container := range summaries {
		total += container.Bytes
		largest = max(largest, float64(container.LargestFileBytes)/float64(container.LimitBytes))
		collectContainer(samples, labels, container)
	}
	lags := map[string]int64{}
	for _, status := range r.readers.Status() {
		lags[status.Reader] += status.LagBytes
	}
	delete(lags, readers.Unknown)
	for reader, lag := range lags {
		send(samples, lagDesc, prometheus.GaugeValue, float64(lag), reader)
	}
	send(samples, unsentDesc, prometheus.GaugeValue, r.uploader.Lag().Seconds())
	send(samples, nodeDesc, prometheus.GaugeValue, float64(total))
	send(samples, archiveDesc, prometheus.GaugeValue, float64(archived))
	send(samples, budgetDesc, prometheus.GaugeValue, oneIfNil(r.budget.Unmet()))
	send(samples, runtimeDesc, prometheus.GaugeValue, oneIfNil(r.Ready()))
	send(samples, largestDesc, prometheus.GaugeValue, largest)
	send(samples, wouldDropDesc, prometheus.GaugeValue, float64(r.wouldDrop(summaries)))
}

func collectContainer(samples chan<- prometheus.Metric, labels seriesLabels, container summary) {
	gauge := func(desc *prometheus.Desc, value float64) {
		send(samples, desc, prometheus.GaugeValue, value, labels[:]...)
	}
	state, now := container.newest.State(), time.Now()
	send(samples, writtenDesc, prometheus.CounterValue, float64(state.Live.Written), labels[:]...)
	gauge(bytesDesc, float64(container.Bytes))
	gauge(liveDesc, float64(state.Live.Size))
	gauge(limitDesc, float64(container.LimitBytes))
	gauge(historyDesc, max(now.Sub(cmp.Or(state.History.Oldest, state.Live.FirstWrite, now)).Seconds(), 0))
	if state.Reading.Readers > 0 && state.MayRun() {
		gauge(readersDesc, float64(state.Reading.Readers))
	}
	if state.Reading.Lagging {
		gauge(laggingDesc, 1)
	}
	if container.Loud {
		gauge(loudDesc, 1)
	}
}

func send(samples chan<- prometheus.Metric, desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	// A name that is not UTF-8 costs its own series only.
	if sample, err := prometheus.NewConstMetric(desc, kind, value, labels...); err == nil {
		samples <- sample
	}
}

func oneIfNil(err error) float64 {
	if err != nil {
		return 0
	}
	return 1
}
