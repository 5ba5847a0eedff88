// Package policy is the one place that decides which feature of the controller may delete an object.
// A feature works out when an object is due. It acts on that only if the decision here is for it.
package policy

import (
	"log/slog"
	"sync"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/internal/config"
)

// Decider is the feature that may delete an object.
type Decider int

const (
	// Defaults are the settings for all objects of a kind: finishedJobs, finishedPods, retries and nodeObjects.
	Defaults Decider = iota
	// Rules are the operator's.
	Rules
	// Lease is the object's own ttl or expires.
	Lease
	// Nobody may delete the object.
	Nobody
)

// The reasons of a Decision. The first two come from gc.Deleter.Protection, as does "terminating".
const (
	ReasonExcluded         = "excluded_namespace"
	ReasonKeep             = "keep"
	ReasonNamespaceUnknown = "namespace_unknown"
	ReasonKeepContents     = "keep_contents"
	ReasonBadKeys          = "bad_keys"
	ReasonLease            = "own_lease"
	ReasonPodLease         = "pod_lease"
	ReasonWantsCleanup     = "wants_cleanup"
	ReasonRule             = "rule"
	ReasonRuleKeep         = "rule_keep"
	ReasonRuleError        = "rule_error"
	ReasonRuleUnresolved   = "rule_unresolved"
	ReasonOptedOut         = "opted_out"
)

// Decision names the feature that may delete an object.
type Decision struct {
	By Decider
	// Reason is the verdict's reason for every other feature.
	Reason string
	// Rule is the one that decides, is unresolved, or whose condition failed. Failure is that condition's error.
	Rule    *Rule
	Failure string
	// Blocked is the rule that would decide but for the unresolved one, if any would.
	Blocked *Rule
}

// OverDefault returns the verdict of a default, unless the decision is not for the defaults.
func (d Decision) OverDefault(verdict gc.Verdict) gc.Verdict {
	if d.By != Defaults {
		return gc.Keep(d.Reason)
	}
	return verdict
}

// Policy reads objects and decides on them. It is safe for concurrent use.
// Until it runs or its Watches are loaded, it lets nothing in a namespace be deleted.
type Policy struct {
	Parts
	deleter *gc.Deleter
	rules   RuleSet
	// expiring are the resources for which leases work.
	expiring    []string
	keys        keys
	warner      *warner
	namespaces  *apicache.Cache[namespace]
	subscribers []func(namespace string)

	mu           sync.Mutex
	candidatesOf map[string][]*Rule
}

// New returns a policy without calling the API server. An error is a *config.Error.
func New(cfg config.Controller, client *apicache.Client, deleter *gc.Deleter, log *slog.Logger) (*Policy, error) {
	rules, err := compile(cfg.Rules, cfg.ExcludeNamespaces)
	if err != nil {
		return nil, err
	}
	p := &Policy{
		deleter: deleter, rules: rules, expiring: cfg.Expiry.Resources,
		keys: newKeys(cfg.Expiry.AnnotationPrefix), warner: newWarner(deleter, log), candidatesOf: map[string][]*Rule{},
	}
	p.watchNamespaces(client)
	for resource := range rules {
		p.Watches = append(p.Watches, &resolver{policy: p, client: client, log: log, resource: resource})
	}
	return p, nil
}

// Decide names the feature that may delete an object.
// What protects it comes first, then what it says of itself, then the rules.
func (p *Policy) Decide(o Object) Decision {
	if protection := p.deleter.Protection(o.Object); protection != "" {
		return Decision{By: Nobody, Reason: protection}
	}
	namespace := p.namespace(o.Namespace)
	switch {
	case namespace == nil:
		return Decision{By: Nobody, Reason: ReasonNamespaceUnknown}
	case namespace.keepsContents, o.keepsContents:
		return Decision{By: Nobody, Reason: ReasonKeepContents}
	case o.BadKeys != "":
		return Decision{By: Nobody, Reason: ReasonBadKeys}
	case o.hasLease:
		return Decision{By: Lease, Reason: ReasonLease}
	case o.podsHaveLease:
		return Decision{By: Nobody, Reason: ReasonPodLease}
	case o.wantsCleanup: // Only a lease runs the Job.
		return Decision{By: Nobody, Reason: ReasonWantsCleanup}
	case o.optsOut:
		return Decision{By: Nobody, Reason: ReasonOptedOut}
	}
	first, result := o.trials.first(namespace.labels)
	switch blocker := o.trials.blocker(namespace.labels); {
	case blocker != nil && (first == nil || !first.Keep):
		return Decision{By: Nobody, Reason: ReasonRuleUnresolved, Rule: blocker, Blocked: first}
	case first == nil:
		return Decision{By: Defaults}
	case result == conditionFailed:
		return Decision{By: Nobody, Reason: ReasonRuleError, Rule: first, Failure: o.trials.failures[first]}
	case first.Keep:
		return Decision{By: Rules, Reason: ReasonRuleKeep, Rule: first}
	default:
		return Decision{By: Rules, Reason: ReasonRule, Rule: first}
	}
}

// Rules returns the rules of each resource.
func (p *Policy) Rules() RuleSet { return p.rules }
