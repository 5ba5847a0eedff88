package rules

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/reaper"
)

// checkBrake finds the rules that are held. It returns false if it is too early to count what each rule would delete.
func (e *enforcer) checkBrake(ctx context.Context) bool {
	if !e.synced() {
		return false
	}
	keys := e.objects.Keys()
	for _, key := range keys {
		e.regroup(key)
	}
	now, due, examples := time.Now(), map[*policy.Rule]int{}, map[*policy.Rule]gc.Object{}
	for _, key := range keys {
		if f := e.facts(key).unblocked(now); f.entry != nil && f.verdict(now).Delete {
			due[f.rule()]++
			examples[f.rule()] = f.Object.Object
		}
	}
	if !e.synced() {
		return false
	}
	held := e.brake.check(ctx, e.resource, due, len(keys))
	for r, why := range held {
		e.reportHeld(r, examples[r], why)
	}
	e.held.Store(&held)
	return true
}

// facts has a nil entry for an object that is gone.
func (e *enforcer) facts(key apicache.Key) facts {
	f := facts{entry: e.objects.Get(key)}
	if f.entry == nil {
		return f
	}
	f.decision = e.Policy.Decide(f.Object)
	if group := f.groupUnder(f.rule()); group != (groupKey{}) {
		e.mu.Lock()
		f.cutoff = e.groups.cutoff(group)
		e.mu.Unlock()
	}
	f.use = e.use.of(key)
	if f.job != nil {
		if f.owner = e.jobs.objects.Get(f.job.key); f.owner != nil {
			f.onOwner = e.Policy.Decide(f.owner.Object)
		}
	}
	return f
}

// verdict is that of the facts, unless they may be stale or the rule is held.
func (e *enforcer) verdict(f facts, now time.Time) gc.Verdict {
	verdict, held := f.verdict(now), e.held.Load()
	switch {
	case verdict.Due.IsZero():
	case held == nil || !e.synced():
		return gc.Keep(reasonNotSynced)
	case (*held)[f.rule()] != "":
		return gc.Keep(policy.ReasonRuleHeld)
	}
	return verdict
}

func (e *enforcer) judge(key apicache.Key, now time.Time) (gc.Verdict, gc.Deletion) {
	f := e.facts(key)
	if f.entry == nil {
		return gc.Keep(reaper.ReasonGone), gc.Deletion{}
	}
	verdict := e.verdict(f, now)
	if verdict.Due.After(now.Add(e.horizon)) {
		verdict = gc.Keep("not_due")
	}
	if !verdict.Delete {
		return verdict, gc.Deletion{Object: f.Object.Object}
	}
	r := f.rule()
	return verdict, gc.Deletion{
		Object: f.Object.Object, Reason: verdict.Reason, EventReason: "DeletedByRule", Message: f.explain(), DryRun: r.DryRun,
		Remove: func(ctx context.Context, options metav1.DeleteOptions) error {
			// The deletion may have waited for its turn, and the preconditions cover only the object itself.
			if again := e.facts(key); again.entry == nil || !e.verdict(again, time.Now()).Delete {
				return gc.ErrChanged
			}
			err := e.client(key).Delete(ctx, key.Name, options)
			if err == nil {
				e.metrics.deleted.WithLabelValues(r.Name).Inc()
			}
			return err
		},
	}
}

// rejudgeAll is rejudge for every object.
func (e *enforcer) rejudgeAll() {
	for _, key := range e.objects.Keys() {
		e.rejudge(key)
	}
}

// rejudge brings an object's group, timer and stamp up to date. It makes no API call.
func (e *enforcer) rejudge(key apicache.Key) {
	displaced := e.regroup(key)
	if e.held.Load() == nil || len(e.rules) == 0 {
		return
	}
	for _, key := range append(displaced, key) {
		e.reaper.Schedule(key)
	}
	e.reportFailure(key, e.facts(key))
	if e.stamps != nil {
		e.stamps.Add(key)
	}
}

// regroup returns the objects that this one pushes out of the last few of its group.
func (e *enforcer) regroup(key apicache.Key) []apicache.Key {
	e.mu.Lock()
	defer e.mu.Unlock()
	found := e.objects.Get(key)
	if found == nil || len(found.groups) == 0 {
		return e.groups.move(key, groupKey{}, time.Time{})
	}
	decided := facts{entry: found, decision: e.Policy.Decide(found.Object)}
	return e.groups.move(key, found.groupUnder(decided.rule()), found.created)
}
