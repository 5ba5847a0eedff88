package finished

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/jobs/internal/job"
	"github.com/sweepd/sweepd/gc/policy"
)

// Counter counts each finished Job once. It outlives a controller, so that the next one counts no Job again.
type Counter struct {
	finished *prometheus.CounterVec
	duration *prometheus.HistogramVec

	mu      sync.Mutex
	counted map[types.UID]struct{}
}

// NewCounter registers the metrics of finished Jobs.
func NewCounter(registerer prometheus.Registerer) *Counter {
	factory := promauto.With(registerer)
	c := &Counter{
		finished: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_jobs_finished_total", Help: "Finished Jobs that this process has seen, each counted once.",
		}, []string{"outcome"}),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sweepd_job_duration_seconds", Help: "Time from a Job's start to its end.",
			Buckets: []float64{1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600},
		}, []string{"outcome"}),
		counted: map[types.UID]struct{}{},
	}
	// Series that start at zero let increase() see their first count.
	for _, outcome := range []policy.Outcome{policy.Succeeded, policy.Failed} {
		c.finished.WithLabelValues(string(outcome))
		c.duration.WithLabelValues(string(outcome))
	}
	return c
}

// JobChanged takes note of a Job that came, changed or went.
func (c *Counter) JobChanged(before, after *job.Job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if before != nil && (after == nil || after.UID != before.UID) {
		delete(c.counted, before.UID)
	}
	if after == nil || after.Outcome == policy.Unfinished {
		return
	}
	if _, counted := c.counted[after.UID]; !counted {
		c.finished.WithLabelValues(string(after.Outcome)).Inc()
		c.duration.WithLabelValues(string(after.Outcome)).Observe(after.Duration.Seconds())
	}
	c.counted[after.UID] = struct{}{}
}

// ForgetAllBut drops the Jobs that went while no controller ran.
func (c *Counter) ForgetAllBut(jobs *apicache.Cache[job.Job]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.counted)
	for _, key := range jobs.Keys() {
		if j := jobs.Get(key); j != nil && j.Outcome != policy.Unfinished {
			c.counted[j.UID] = struct{}{}
		}
	}
}
