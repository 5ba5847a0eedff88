package finished

import (
	"context"
	"log/slog"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/jobs/internal/job"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/reaper"
	"github.com/sweepd/sweepd/queue"
)

// Options are what Jobs and Pods need. Only QueueMetrics may be nil.
type Options struct {
	TTL    TTL
	Client *apicache.Client
	// Jobs is run by the caller, who passes its changes on to JobChanged.
	Jobs         *apicache.Cache[job.Job]
	Policy       *policy.Policy
	Deleter      *gc.Deleter
	Log          *slog.Logger
	QueueMetrics *queue.Metrics
}

// Jobs removes finished Jobs.
type Jobs struct {
	ttl    TTL
	client kubernetes.Interface
	jobs   *apicache.Cache[job.Job]
	policy *policy.Policy
	reaper *reaper.Reaper
}

// NewJobs returns a remover of Jobs. The caller must call Run.
func NewJobs(options Options) *Jobs {
	j := &Jobs{ttl: options.TTL, client: options.Client.Typed, jobs: options.Jobs, policy: options.Policy}
	j.reaper = reaper.New("jobs", j.judge, options.Deleter, options.Log, options.QueueMetrics)
	policy.OnChange(j.policy, j.jobs, j.reaper.Schedule)
	return j
}

// JobChanged takes note of a Job that came, changed or went.
func (j *Jobs) JobChanged(key apicache.Key, _, _ *job.Job) { j.reaper.Schedule(key) }

// Run works until ctx ends.
func (j *Jobs) Run(ctx context.Context) { j.reaper.Run(ctx) }

// Healthy returns an error if a worker is stuck.
func (j *Jobs) Healthy() error { return j.reaper.Healthy() }

// Ready returns the state of the watch of Jobs.
func (j *Jobs) Ready() error { return j.jobs.Ready() }

// Timers returns how many Jobs wait for their time.
func (j *Jobs) Timers() int { return j.reaper.Timers() }

func (j *Jobs) judge(key apicache.Key, now time.Time) (gc.Verdict, gc.Deletion) {
	found := j.jobs.Get(key)
	if found == nil {
		return gc.Keep(reaper.ReasonGone), gc.Deletion{}
	}
	verdict := j.policy.Decide(found.Object).OverDefault(jobVerdict(found, j.ttl, now))
	return verdict, found.Deletion(j.client, verdict.Reason, "FinishedJobDeleted", explain(found.Finish, verdict))
}

// Plan returns the verdict on each Job, once the caller has loaded them.
func (j *Jobs) Plan(_ context.Context, resource string) (findings []policy.Finding, _ error) {
	if resource == "pods" {
		return nil, nil
	}
	now := time.Now()
	for _, key := range j.jobs.Keys() {
		verdict, deletion := j.judge(key, now)
		findings = append(findings, j.policy.FindingOfDefault("finishedJobs", j.jobs.Get(key).Object, verdict, deletion.Message))
	}
	return findings, nil
}
