package enforce

import (
	"fmt"
	"log/slog"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
)

// maxFailureEvents is for each rule. A bad condition can fail on every object, and a few Events tell as much.
const maxFailureEvents = 10

// reporter tells of the rules that are held or fail.
type reporter struct {
	deleter *gc.Deleter
	log     *slog.Logger
	metrics *Metrics

	mu sync.Mutex
	// failing holds the objects that are counted as errors, so that each is once.
	failing map[apicache.Key]types.UID
	events  map[*policy.Rule]int
}

func newReporter(deleter *gc.Deleter, log *slog.Logger, metrics *Metrics) *reporter {
	return &reporter{
		deleter: deleter, log: log, metrics: metrics,
		failing: map[apicache.Key]types.UID{}, events: map[*policy.Rule]int{},
	}
}

// held takes one of the objects that the rule would delete, for the Event.
func (p *reporter) held(r *policy.Rule, example gc.Object, why string) {
	p.metrics.held.WithLabelValues(r.Name).Set(1)
	p.log.Error("a rule is held, and deletes nothing", "rule", r.Name, "why", why)
	p.deleter.Record(gc.Event{Object: example, Warning: true, Reason: "RuleHeld", Message: why})
}

// judged takes note of whether a condition failed on an object.
func (p *reporter) judged(key apicache.Key, f facts) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.decision.Reason != policy.ReasonRuleError {
		delete(p.failing, key)
		return
	}
	if p.failing[key] == f.UID {
		return
	}
	p.failing[key] = f.UID
	r := f.decision.Rule
	p.metrics.errors.WithLabelValues(r.Name).Inc()
	if p.events[r]++; p.events[r] <= maxFailureEvents {
		p.log.Warn("a rule's condition failed, so the object is kept",
			"rule", r.Name, "kind", f.Kind, "name", f.String(), "err", f.decision.Failure)
		p.deleter.Record(gc.Event{Object: f.Object.Object, Warning: true, Reason: "RuleFailed", Message: failure(f.decision)})
	}
}

func failure(decision policy.Decision) string {
	return fmt.Sprintf("The condition of rule %s failed, so the object is kept: %s", decision.Rule.Name, decision.Failure)
}
