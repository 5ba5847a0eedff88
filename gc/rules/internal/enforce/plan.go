package enforce

import (
	"context"
	"errors"
	"time"

	"github.com/sweepd/sweepd/gc/policy"
)

// Load lists once, in place of Run.
func (e *Enforcer) Load(ctx context.Context) error {
	err := e.objects.Load(ctx)
	if e.use != nil {
		err = errors.Join(err, e.use.Load(ctx))
	}
	return err
}

// Findings returns the verdict on each object that Load found. For pods, the Jobs must be loaded too.
func (e *Enforcer) Findings(ctx context.Context) (findings []policy.Finding) {
	if len(e.rules) == 0 {
		return nil
	}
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
		case finding.Verdict.Reason == policy.ReasonRuleHeld:
			finding.Detail = (*e.held.Load())[f.rule()]
		case f.decision.Reason == policy.ReasonRuleError:
			finding.Detail = failure(f.decision)
		}
		findings = append(findings, finding)
	}
	return findings
}
