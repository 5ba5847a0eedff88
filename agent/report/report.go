// Package report keeps the NodeReport current, and puts an Event on the Node when the agent is failing.
package report

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/internal/version"
	"github.com/sweepd/sweepd/rotator"
)

// An unchanged report is written every five minutes on average.
const (
	heartbeat       = 270 * time.Second
	heartbeatJitter = 60.0 / 270
	// lateness is what a slow survey and a slow write may add to that.
	lateness = 30 * time.Second
)

// Why a thing that may go is still there.
const (
	awaitingPass  = "awaiting_next_pass"
	dryRun        = "dry_run"
	inUse         = "in_use"
	deleteFailed  = "delete_failed"
	collectionOff = "collection_off"
)

// Options are what a Reporter needs.
type Options struct {
	API       *nodeapi.Client
	NodeName  string
	Events    *nodeapi.Events
	Collector *node.Collector
	// Agent tells how the rest of the agent fares.
	Agent func() Agent

	// Interval is the time between two calls of Report.
	Interval                      time.Duration
	Collects, DryRun, ObserveOnly bool
}

// Agent is the state of the parts that this package does not see.
type Agent struct {
	Rotation rotator.Status
	Limits   kubelet.Effective
	// KubeletPeak is zero until the kubelet has answered.
	KubeletPeak nodeapi.KubeletPeak
	// Rejection is set while the newest settings are not in force.
	Rejection error
}

// Reporter keeps the NodeReport current. It belongs to one goroutine.
type Reporter struct {
	options Options
	// saved is what the API server has. It is nil at first and after a failure.
	saved *nodeapi.Report
	// refreshAt is when to write though nothing changed.
	refreshAt time.Time
	// retryAt and backoff spare a server that is failing.
	retryAt time.Time
	backoff wait.Backoff
	// surveyFailures counts the surveys that failed in a row.
	surveyFailures int
}

// New returns a Reporter.
func New(options Options) *Reporter {
	return &Reporter{options: options, backoff: newBackoff(options.Interval)}
}

func newBackoff(interval time.Duration) wait.Backoff {
	return wait.Backoff{Duration: min(interval/2, heartbeat), Factor: 2, Jitter: heartbeatJitter, Steps: math.MaxInt, Cap: heartbeat}
}

// Report surveys the node, and writes if its findings changed or the report is old.
func (r *Reporter) Report(ctx context.Context, now time.Time) {
	if now.Before(r.retryAt) {
		return
	}
	err := r.update(ctx, now)
	switch {
	case err == nil:
		r.backoff = newBackoff(r.options.Interval)
	case ctx.Err() == nil: // The client has logged it.
		r.saved, r.retryAt = nil, now.Add(r.backoff.Step())
	}
}

// ReportStop marks the report as stale, unless another agent has written it since.
func (r *Reporter) ReportStop(ctx context.Context, now time.Time) error {
	if r.saved == nil {
		return nil
	}
	status := &r.saved.Status
	var unknown []metav1.Condition
	for _, c := range status.Conditions {
		unknown = append(unknown, condition(c.Type, metav1.ConditionUnknown, "AgentStopped", "The agent has stopped"))
	}
	status.Conditions = merge(status.Conditions, unknown, now)
	status.UpdatedAt, status.FreshUntil = toSecond(now), toSecond(now)
	return r.options.API.SaveReportIfUnchanged(ctx, r.saved)
}

func (r *Reporter) update(ctx context.Context, now time.Time) (err error) {
	agent, pass := r.options.Agent(), r.options.Collector.Last()
	judged, surveyErr := r.judge(ctx, pass, now)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	conditions := r.check(agent, pass, surveyErr, now)

	if r.saved == nil {
		if r.saved, err = r.options.API.LoadReport(ctx); err != nil {
			return err
		}
		r.refreshAt = now
	}
	// Without a survey the last findings stand, and the conditions say so.
	status := r.saved.Status
	if surveyErr == nil {
		status = describe(judged.State, judged.Items, func(item node.Item) string { return r.whyStill(item, pass) })
	}
	status.LoudestContainers, status.LoudestContainersOmitted = loudest(agent.Rotation.Containers)
	status.Version, status.DryRun = version.String(), r.options.DryRun
	status.Limits = nodeapi.Limits{
		MaxSizeBytes: agent.Limits.MaxSize, MaxSizeSource: string(agent.Limits.MaxSizeSource),
		MaxFiles: agent.Limits.MaxFiles, MaxFilesSource: string(agent.Limits.MaxFilesSource),
	}
	status.KubeletPeak = cmp.Or(agent.KubeletPeak, r.saved.Status.KubeletPeak)
	status.Observed = nil
	if r.options.ObserveOnly {
		status.Observed = observed(agent.Rotation)
	}
	earlier := r.saved.Status.Totals
	status.Totals.CollectedObjects, status.Totals.ReclaimedBytes = r.options.Collector.Totals(earlier.CollectedObjects, earlier.ReclaimedBytes)
	status.Conditions = merge(r.saved.Status.Conditions, conditions, now)
	if now.Before(r.refreshAt) && sameFindings(status, r.saved.Status) {
		return nil
	}
	r.refreshAt = now.Add(wait.Jitter(heartbeat, heartbeatJitter))
	status.UpdatedAt = toSecond(now)
	status.FreshUntil = toSecond(r.refreshAt.Add(r.options.Interval + lateness))
	r.saved.Status = status
	return r.options.API.SaveReport(ctx, r.saved)
}

// judge takes the verdicts of a recent pass where it can, but not for the write that is due in any case.
func (r *Reporter) judge(ctx context.Context, pass node.Result, now time.Time) (node.Verdicts, error) {
	if now.Sub(pass.UnchangedAt) <= 3*r.options.Interval && now.Before(r.refreshAt) {
		return r.options.Collector.JudgeSince(ctx, pass.Unchanged)
	}
	return r.options.Collector.Judge(ctx)
}

// check returns the conditions, and puts an Event on the Node for each that is false.
func (r *Reporter) check(agent Agent, pass node.Result, surveyErr error, now time.Time) []metav1.Condition {
	collectionFailure := cmp.Or(pass.Failure, r.onceLasting(surveyErr))
	var conditions []metav1.Condition
	for _, c := range []check{
		{condition: "RotationHealthy", good: "Rotating", bad: "RotationFailing", failure: agent.Rotation.RotationFailure},
		{condition: "DiskBudgetMet", good: "WithinBudget", bad: "OverBudget", failure: agent.Rotation.BudgetFailure},
		{condition: "CollectionHealthy", good: "NoFailure", bad: "CollectionFailing", failure: collectionFailure},
		// No Event, since one bad file would send one from every node.
		{condition: "SettingsAccepted", good: "Accepted", bad: "Rejected", failure: agent.Rejection, quiet: true},
	} {
		conditions = append(conditions, c.result())
		if c.failure != nil && !c.quiet {
			event := gc.Event{Object: nodeapi.NodeObject(r.options.NodeName), Warning: true, Reason: c.bad, Message: c.failure.Error()}
			r.options.Events.Record(event, now)
		}
	}
	conditions = append(conditions, limitsKnown(agent.Limits))
	switch rotation := &conditions[0]; {
	case agent.Rotation.RotationFailure != nil:
	case errors.Is(surveyErr, node.ErrRuntime):
		// The rotator calls it a failure only after longer than a restart of the runtime takes.
		*rotation = condition(rotation.Type, metav1.ConditionUnknown, "RuntimeUnreachable", surveyErr.Error())
	case r.options.ObserveOnly:
		*rotation = condition(rotation.Type, metav1.ConditionUnknown, "ObserveOnly", "The agent only observes, and rotates nothing")
	case agent.Limits.MaxSizeSource == kubelet.Unknown:
		*rotation = condition(rotation.Type, metav1.ConditionUnknown, "NoSizeLimit", "containerLogMaxSize is unknown, so the kubelet rotates")
	}
	return conditions
}

// onceLasting returns a survey's error once it has lasted.
func (r *Reporter) onceLasting(surveyErr error) error {
	if surveyErr == nil {
		r.surveyFailures = 0
		return nil
	}
	if r.surveyFailures++; r.surveyFailures < node.PersistentAfter {
		return nil
	}
	return surveyErr
}

func (r *Reporter) whyStill(item node.Item, pass node.Result) string {
	switch {
	case !item.Delete:
		return item.Reason
	case !r.options.Collects:
		return collectionOff
	case r.options.DryRun:
		return dryRun
	case pass.Failed[item.Key]:
		return deleteFailed
	case pass.InUse[item.Key]:
		return inUse
	}
	return awaitingPass
}
