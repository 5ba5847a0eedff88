// Package enforce applies the rules of one resource: it watches the objects, judges each, and deletes it when it is due.
package enforce

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/metadata"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/reaper"
	"github.com/sweepd/sweepd/gc/rules/internal/activity"
	"github.com/sweepd/sweepd/gc/rules/internal/brake"
	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/queue"
)

const (
	// startPoll is how often an Enforcer looks whether its first listings are complete.
	startPoll = 50 * time.Millisecond
	// timerHorizon is how near its time an object gets a timer. Most objects wait for days, and timers would be a quarter of their memory.
	timerHorizon = 10 * time.Minute
)

// Options are what an Enforcer needs. Jobs and QueueMetrics may be nil.
type Options struct {
	Resource string
	Policy   *policy.Policy
	Client   *apicache.Client
	// UseClient is for the watches that tell whether an object is in use.
	UseClient *apicache.Client
	// Jobs is the Enforcer of Jobs, which that of pods needs. The caller runs it.
	Jobs         *Enforcer
	Brake        *brake.Brake
	Deleter      *gc.Deleter
	Log          *slog.Logger
	Metrics      *Metrics
	QueueMetrics *queue.Metrics
}

// Enforcer is safe for concurrent use.
type Enforcer struct {
	options  Options
	rules    []*policy.Rule
	objects  *apicache.Cache[entry]
	reaper   *reaper.Reaper
	reporter *reporter
	horizon  time.Duration
	// use and stamper are nil unless a rule tracks use.
	use     *activity.Tracker
	stamper *stamper
	// pods is the Enforcer that hears of changes to this one's Jobs, or nil.
	pods *Enforcer
	// held is nil until the brake has been asked. Nothing is deleted before.
	held atomic.Pointer[map[*policy.Rule]string]

	mu     sync.Mutex
	groups *groups

	// byJob finds the pods of a Job.
	byJob apicache.OwnerIndex
}

// New returns an Enforcer. The caller must call Run or Load.
func New(options Options) *Enforcer {
	e := &Enforcer{
		options: options, rules: options.Policy.Rules()[options.Resource],
		horizon: timerHorizon, groups: newGroups(),
		reporter: newReporter(options.Deleter, options.Log, options.Metrics),
	}
	e.objects = apicache.New(options.Client, e.cacheOptions())
	e.reaper = reaper.New("rules_"+options.Resource, e.judge, policy.Shared{Deleter: options.Deleter, Log: options.Log, QueueMetrics: options.QueueMetrics})
	if e.use = newTracker(options, e.rules, e); e.use != nil {
		e.stamper = newStamper(options, e.stampFor, e.client)
	}
	if options.Jobs != nil {
		options.Jobs.pods = e
	}
	policy.OnChange(options.Policy, e.objects, e.Rejudge)
	return e
}

// Run works until ctx ends.
func (e *Enforcer) Run(ctx context.Context) {
	var running sync.WaitGroup
	e.options.Metrics.expose(e.rules)
	defer e.options.Metrics.forget(e.rules)
	defer running.Wait()
	running.Go(func() { e.objects.Run(ctx) })
	running.Go(func() { e.reaper.Run(ctx) })
	if e.use != nil {
		running.Go(func() { e.use.Run(ctx) })
		running.Go(func() { e.stamper.queue.Run(ctx) })
	}
	for !e.checkBrake(ctx) {
		if !pause.For(ctx, startPoll) {
			return
		}
	}
	e.RejudgeAll()
	for pause.For(ctx, e.horizon/2) {
		e.RejudgeAll()
	}
}

// Healthy returns an error if a worker is stuck.
func (e *Enforcer) Healthy() error {
	if e.use == nil {
		return e.reaper.Healthy()
	}
	return errors.Join(e.reaper.Healthy(), e.stamper.queue.Healthy())
}

// Ready returns an error before the first listings, and while the API server is out of reach.
func (e *Enforcer) Ready() error {
	if e.use == nil {
		return e.objects.Ready()
	}
	return errors.Join(e.objects.Ready(), e.use.Ready())
}

// synced reports whether all that a verdict rests on is current.
func (e *Enforcer) synced() bool {
	return e.objects.Synced() && e.options.Policy.Synced() &&
		(e.use == nil || e.use.Synced()) && (e.options.Jobs == nil || e.options.Jobs.objects.Synced())
}

func (e *Enforcer) client(key apicache.Key) metadata.ResourceInterface {
	return e.options.Client.Metadata.Resource(e.objects.Resource().GroupVersionResource).Namespace(key.Namespace)
}
