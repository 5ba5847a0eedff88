package policy

import "github.com/sweepd/sweepd/gc"

// ReasonRuleHeld is the reason of a Finding whose rule waits to be confirmed.
const ReasonRuleHeld = "rule_held"

// Finding is one feature's verdict on an object, for a plan.
type Finding struct {
	Object  Object
	Verdict gc.Verdict
	// By names the setting, the rule or the lease that decides. It is empty if another feature decides.
	By string
	// Detail says more than the verdict's reason, if there is more to say.
	Detail string
	// DryRun is set if a rule only pretends to delete.
	DryRun bool
}

// FindingOfDefault returns a default's finding, from the verdict that OverDefault gave it.
func (p *Policy) FindingOfDefault(setting string, o Object, verdict gc.Verdict, detail string) Finding {
	switch decision := p.Decide(o); {
	case decision.Reason == ReasonRuleUnresolved:
		setting = "rule/" + decision.Rule.Name
	case decision.By != Defaults:
		setting = ""
	}
	return Finding{Object: o, Verdict: verdict, By: setting, Detail: detail}
}

// Explain returns how an object fares with each rule, up to the first that matches. It is empty if no rule gets a turn.
func (p *Policy) Explain(o Object) []Trial {
	namespace := p.namespace(o.Namespace)
	if decision := p.Decide(o); namespace == nil || decision.By != Defaults && decision.Rule == nil {
		return nil
	}
	return o.trials.explain(namespace.labels)
}
