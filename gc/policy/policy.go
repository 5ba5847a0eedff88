// Package policy is the one place that decides which feature of the controller may delete an object.
// A feature works out when an object is due. It acts on that only if the decision here is for it.
package policy

import (
	"cmp"
	"log/slog"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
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
	ReasonRule             = "rule"
	ReasonRuleKeep         = "rule_keep"
	ReasonRuleError        = "rule_error"
	ReasonOptedOut         = "opted_out"
)

// Decision names the feature that may delete an object.
type Decision struct {
	By Decider
	// Reason is the verdict's reason for every other feature.
	Reason string
	// Rule is the one that decides, or whose condition failed. Failure is that condition's error.
	Rule    *Rule
	Failure string
}

// OverDefault returns the verdict of a default, unless the decision is not for the defaults.
func (d Decision) OverDefault(verdict gc.Verdict) gc.Verdict {
	if d.By != Defaults {
		return gc.Keep(d.Reason)
	}
	return verdict
}

// Options configure a Policy. Only Deleter is required.
type Options struct {
	// Deleter gives the protections, and sends the Events.
	Deleter *gc.Deleter
	// Namespaces is run by the caller. Without it, sweepd.io/keep-contents protects only the namespace itself.
	Namespaces *Namespaces
	Rules      RuleSet
	// LeasePrefix is sweepd.io if empty.
	LeasePrefix string
	// CanExpire reports whether leases work for a resource. Without it, all are taken to.
	CanExpire func(resource string) bool
	Log       *slog.Logger
}

// Policy reads objects and decides on them. It is safe for concurrent use.
type Policy struct {
	deleter    *gc.Deleter
	namespaces *Namespaces
	rules      RuleSet
	canExpire  func(string) bool
	keys       keys
	warner     *warner
}

// New returns a policy.
func New(options Options) *Policy {
	p := &Policy{
		deleter:    options.Deleter,
		namespaces: options.Namespaces,
		rules:      options.Rules,
		canExpire:  options.CanExpire,
		keys:       newKeys(cmp.Or(options.LeasePrefix, ownPrefix)),
		warner:     newWarner(options.Deleter, cmp.Or(options.Log, slog.New(slog.DiscardHandler))),
	}
	if p.namespaces != nil {
		// Reading a namespace warns of its bad keys.
		p.namespaces.onRead = func(resource apicache.Resource, meta metav1.Object) { p.Read(resource, meta) }
	}
	return p
}

// Decide names the feature that may delete an object.
// What protects it comes first, then what it says of itself, then the rules.
func (p *Policy) Decide(o Object) Decision {
	if protection := p.deleter.Protection(o.Object); protection != "" {
		return Decision{By: Nobody, Reason: protection}
	}
	namespace := p.namespaces.get(o.Namespace)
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
	case o.optsOut:
		return Decision{By: Nobody, Reason: ReasonOptedOut}
	}
	switch first, result := o.trials.First(namespace.labels); {
	case first == nil:
		return Decision{By: Defaults}
	case result == conditionFailed:
		return Decision{By: Nobody, Reason: ReasonRuleError, Rule: first, Failure: o.trials.Failure(first)}
	case first.Keep:
		return Decision{By: Rules, Reason: ReasonRuleKeep, Rule: first}
	default:
		return Decision{By: Rules, Reason: ReasonRule, Rule: first}
	}
}

// Rules returns the rules of each resource.
func (p *Policy) Rules() RuleSet { return p.rules }

// Synced reports whether the namespaces are known.
func (p *Policy) Synced() bool { return p.namespaces == nil || p.namespaces.cache.Synced() }

// OnChange has rejudge called for each of a cache's objects whose decision may have changed
// without a change of its own. It must be called before the namespaces are watched.
func OnChange[T any](p *Policy, cache *apicache.Cache[T], rejudge func(apicache.Key)) {
	p.namespaces.subscribe(func(namespace string) {
		for _, key := range cache.KeysIn(namespace) {
			rejudge(key)
		}
	})
}
