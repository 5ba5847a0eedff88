package rules

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/reaper"
	"github.com/sweepd/sweepd/queue"
)

const (
	// startPoll is how often an enforcer looks whether its first listings are complete.
	startPoll = 50 * time.Millisecond
	// timerHorizon is how near its time an object gets a timer. Most objects wait for days, and timers would be a quarter of their memory.
	timerHorizon = 10 * time.Minute
)

// enforcer applies the rules of one resource: it judges each object, and deletes it when it is due. It is safe for concurrent use.
type enforcer struct {
	policy.Shared
	resource string
	rules    []*policy.Rule
	brake    *brake
	metrics  *Metrics
	horizon  time.Duration

	objects *apicache.Cache[entry]
	// watches are all that a verdict rests on, objects included. The Controller runs them.
	watches apicache.Group
	reaper  *reaper.Reaper
	use     *useTracker
	// stamps is nil unless a rule counts how long an object is unused.
	stamps *queue.Queue[apicache.Key]
	// jobs is set in the enforcer of pods, and pods in that of Jobs.
	jobs, pods *enforcer
	// byJob finds the pods of a Job.
	byJob apicache.OwnerIndex
	// held is nil until the brake has been asked. Nothing is deleted before.
	held     atomic.Pointer[map[*policy.Rule]string]
	failures failures

	mu     sync.Mutex
	groups *groups
}

func newEnforcer(resource string, shared policy.Shared, brake *brake, metrics *Metrics) *enforcer {
	e := &enforcer{
		Shared: shared, resource: resource, rules: shared.Policy.Rules()[resource],
		brake: brake, metrics: metrics, horizon: timerHorizon, use: newUseTracker(), groups: newGroups(), failures: newFailures(),
	}
	e.objects = apicache.New(shared.Client.For("rules"), e.cacheOptions())
	e.watches = apicache.Group{e.objects}
	e.reaper = reaper.New("rules_"+resource, e.judge, shared)
	if slices.ContainsFunc(e.rules, (*policy.Rule).TracksUse) {
		e.stamps = e.newStampQueue()
		if resource == "namespaces" {
			e.watchDeploys()
		}
	}
	policy.OnChange(shared.Policy, e.objects, e.rejudge)
	return e
}

func (e *enforcer) followJobs(jobs *enforcer) {
	e.jobs, jobs.pods = jobs, e
	e.watches = append(e.watches, jobs.objects)
}

// Run asks the brake once all is listed, and from then on gives timers to the objects that come near their time.
func (e *enforcer) Run(ctx context.Context) {
	e.metrics.expose(e.rules)
	defer e.metrics.forget(e.rules)
	checked := func(ctx context.Context) (bool, error) { return e.checkBrake(ctx), nil }
	if wait.PollUntilContextCancel(ctx, startPoll, true, checked) == nil {
		wait.Until(e.rejudgeAll, e.horizon/2, ctx.Done())
	}
}

// Healthy returns nil, since Run makes no call that can hang.
func (*enforcer) Healthy() error { return nil }

// synced reports whether all that a verdict rests on is current.
func (e *enforcer) synced() bool { return e.watches.Synced() && e.Policy.Watches.Synced() }

func (e *enforcer) client(key apicache.Key) metadata.ResourceInterface {
	return e.Client.Metadata.Resource(e.objects.Resource().GroupVersionResource).Namespace(key.Namespace)
}
