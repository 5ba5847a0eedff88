package jobs

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
)

// Metrics count finished Jobs and retries. They outlive a Controller, so that the next one counts no Job again.
type Metrics struct {
	finished *prometheus.CounterVec
	duration *prometheus.HistogramVec
	retries  prometheus.Counter
	chains   *prometheus.CounterVec

	mu      sync.Mutex
	counted map[types.UID]struct{}
}

// NewMetrics registers the metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	m := &Metrics{
		finished: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_jobs_finished_total", Help: "Finished Jobs that this process has seen, each counted once.",
		}, []string{"outcome"}),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sweepd_job_duration_seconds", Help: "Time from a Job's start to its end.",
			Buckets: []float64{1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600},
		}, []string{"outcome"}),
		retries: factory.NewCounter(prometheus.CounterOpts{
			Name: "sweepd_cronjob_retries_total", Help: "Retries of CronJobs' failed runs that were started.",
		}),
		chains: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_cronjob_retry_chains_total", Help: "Chains of retries that ended, by how.",
		}, []string{"result"}),
		counted: map[types.UID]struct{}{},
	}
	// Series that start at zero let increase() see their first count.
	for _, outcome := range []policy.Outcome{policy.Succeeded, policy.Failed} {
		m.finished.WithLabelValues(string(outcome))
		m.duration.WithLabelValues(string(outcome))
	}
	for result := range resultEvents {
		m.chains.WithLabelValues(string(result))
	}
	return m
}

// countFinished takes note of a Job that came, changed or went.
func (m *Metrics) countFinished(before, after *Job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if before != nil && (after == nil || after.UID != before.UID) {
		delete(m.counted, before.UID)
	}
	if after == nil || after.Outcome == policy.Unfinished {
		return
	}
	if _, counted := m.counted[after.UID]; !counted {
		m.finished.WithLabelValues(string(after.Outcome)).Inc()
		m.duration.WithLabelValues(string(after.Outcome)).Observe(after.Duration.Seconds())
	}
	m.counted[after.UID] = struct{}{}
}

// forgetAllBut drops the Jobs that went while no controller ran.
func (m *Metrics) forgetAllBut(jobs *apicache.Cache[Job]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.counted)
	for _, key := range jobs.Keys() {
		if j := jobs.Get(key); j != nil && j.Outcome != policy.Unfinished {
			m.counted[j.UID] = struct{}{}
		}
	}
}
