package rules

import (
	"context"
	"time"

	"github.com/sweepd/sweepd/gc/policy"
)

// findings returns the verdict on each object, once the watches are loaded.
func (e *enforcer) findings(ctx context.Context) (findings []policy.Finding) {
	e.checkBrake(ctx) // If a listing failed, the verdicts say so.
	now := time.Now()
	for _, key := range e.objects.Keys() {
		f := e.facts(key)
		finding := policy.Finding{Object: f.Object, Verdict: e.verdict(f, now)}
		if r := f.decision.Rule; r != nil {
			finding.By, finding.DryRun = "rule/"+r.Name, r.DryRun
		}
		switch {
		case !finding.Verdict.Due.IsZero():
			finding.Detail = f.explain()
		case finding.Verdict.Reason == reasonInUse:
			finding.Detail = "A " + f.use.by + " refers to it"
		case finding.Verdict.Reason == policy.ReasonRuleHeld:
			finding.Detail = (*e.held.Load())[f.rule()]
		case f.decision.Reason == policy.ReasonRuleError:
			finding.Detail = failure(f.decision)
		}
		findings = append(findings, finding)
	}
	return findings
}
