package rules

import (
	"fmt"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
)

const (
	reasonNoRule    = "no_rule"
	reasonInUse     = "in_use"
	reasonNotSynced = "out_of_step"
)

// facts are all that the verdict on one object rests on.
type facts struct {
	*entry
	decision policy.Decision
	// cutoff is that of the object's group.
	cutoff time.Time
	use    use
	// owner is the Job that a pod names, or nil, and onOwner the decision on it.
	owner   *entry
	onOwner policy.Decision
}

// rule returns the rule that decides, or nil.
func (f facts) rule() *policy.Rule {
	if f.decision.By != policy.Rules {
		return nil
	}
	return f.decision.Rule
}

// unblocked returns the facts as they may be once every unresolved rule is corrected or removed.
// The brake counts by them, since that change does not make the other rules new again.
func (f facts) unblocked(now time.Time) facts {
	if r := f.decision.Blocked; r != nil {
		f.decision = policy.Decision{By: policy.Rules, Reason: policy.ReasonRule, Rule: r}
		if r.KeepLast > 0 {
			f.cutoff = now // A blocked object has no rank in its group.
		}
	}
	if f.onOwner.Reason == policy.ReasonRuleUnresolved {
		f.onOwner = policy.Decision{By: policy.Defaults}
	}
	return f
}

func (f facts) verdict(now time.Time) gc.Verdict {
	r := f.rule()
	switch {
	case f.decision.By == policy.Defaults:
		return gc.Keep(reasonNoRule)
	case r == nil, r.Keep:
		return gc.Keep(f.decision.Reason)
	case f.keptForJob() != "":
		return gc.Keep(f.keptForJob())
	case f.use.by != "":
		return gc.Keep(reasonInUse)
	case r.KeepLast > 0 && f.groupUnder(r) == groupKey{}:
		return gc.Keep("no_group")
	case r.KeepLast > 0 && !f.created.Before(f.cutoff):
		return gc.Keep("keep_last")
	case f.since().IsZero():
		return gc.Keep("no_finish_time")
	}
	due := f.since().Add(r.TTL.Std())
	if f.cutoff.After(due) {
		due = f.cutoff
	}
	return gc.RemoveAt(due, now, policy.ReasonRule)
}

// keptForJob returns why a pod stays for its Job, or nothing.
func (f facts) keptForJob() string {
	switch {
	case f.job == nil:
		return ""
	case f.owner == nil || f.owner.UID != f.job.uid:
		return "job_unknown" // If it is really gone, Kubernetes removes its pods.
	case f.finished && (f.job.uncounted || !f.owner.finished):
		return "job_needs_it"
	case f.onOwner.By == policy.Defaults, f.onOwner.Reason == policy.ReasonRule:
		return ""
	}
	return f.onOwner.Reason // Whoever keeps a Job wants its logs too.
}

// since returns the time from which the rule's TTL counts.
func (f facts) since() time.Time {
	switch r := f.rule(); {
	case r.TracksUse() && f.stamp != nil:
		return f.use.idleSince(*f.stamp, f.created, r.TTL.Std())
	case r.TracksUse():
		return f.use.idleSince(stamp{}, f.created, r.TTL.Std())
	case r.State != "":
		return f.stateSince
	}
	return f.created
}

var statePhrases = map[string]string{
	"": "was created at", config.StateSucceeded: "succeeded at", config.StateFailed: "failed at",
	config.StateEvicted: "was evicted at", config.StatePending: "has been pending since",
	config.StateUnused: "has been unused since", config.StateIdle: "has had no deploy since",
}

// explain is for a verdict that has a time.
func (f facts) explain() string {
	r := f.rule()
	text := fmt.Sprintf("By rule %s: it %s %s", r.Name, statePhrases[r.State], f.since().UTC().Format(time.RFC3339))
	if ttl, day := r.TTL.Std(), 24*time.Hour; ttl > day && ttl%day == 0 {
		text += fmt.Sprintf(", and the TTL is %dd", ttl/day)
	} else if ttl > 0 {
		text += ", and the TTL is " + r.TTL.String()
	}
	if r.KeepLast > 0 {
		text += fmt.Sprintf("; it is not among the newest %d of its group", r.KeepLast)
	}
	return text
}
