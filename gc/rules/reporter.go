package rules

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
)

// maxFailureEvents is for each rule. A bad condition can fail on every object, and a few Events tell as much.
const maxFailureEvents = 10

// failures are the objects on which a condition fails.
type failures struct {
	mu sync.Mutex
	// counted holds those that are counted as errors, so that each is once.
	counted map[apicache.Key]types.UID
	events  map[*policy.Rule]int
}

func newFailures() failures {
	return failures{counted: map[apicache.Key]types.UID{}, events: map[*policy.Rule]int{}}
}

// reportHeld takes one of the objects that the rule would delete, for the Event.
func (e *enforcer) reportHeld(r *policy.Rule, example gc.Object, why string) {
	e.metrics.held.WithLabelValues(r.Name).Set(1)
	e.Log.Error("a rule is held, and deletes nothing", "rule", r.Name, "why", why)
	e.Deleter.Record(gc.Event{Object: example, Warning: true, Reason: "RuleHeld", Message: why})
}

// reportFailure takes note of whether a condition failed on an object.
func (e *enforcer) reportFailure(key apicache.Key, f facts) {
	e.failures.mu.Lock()
	defer e.failures.mu.Unlock()
	if f.decision.Reason != policy.ReasonRuleError {
		delete(e.failures.counted, key)
		return
	}
	if e.failures.counted[key] == f.UID {
		return
	}
	e.failures.counted[key] = f.UID
	r := f.decision.Rule
	e.metrics.errors.WithLabelValues(r.Name).Inc()
	if e.failures.events[r]++; e.failures.events[r] <= maxFailureEvents {
		e.Log.Warn("a rule's condition failed, so the object is kept",
			"rule", r.Name, "kind", f.Kind, "name", f.String(), "err", f.decision.Failure)
		e.Deleter.Record(gc.Event{Object: f.Object.Object, Warning: true, Reason: "RuleFailed", Message: failure(f.decision)})
	}
}

func failure(decision policy.Decision) string {
	return fmt.Sprintf("The condition of rule %s failed, so the object is kept: %s", decision.Rule.Name, decision.Failure)
}
