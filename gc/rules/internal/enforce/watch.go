package enforce

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/rules/internal/activity"
	"github.com/sweepd/sweepd/internal/config"
)

// typedSource returns nil unless a resource is read through a typed client.
func typedSource(resource string, needsWhole bool) func(apicache.Clients) apicache.Source {
	switch {
	// These have a state of their own.
	case resource == "jobs.batch":
		return apicache.Jobs
	case resource == "pods":
		return apicache.Pods
	// These come in great numbers, and protobuf costs both ends far less than JSON.
	case resource == "configmaps" && needsWhole:
		return func(c apicache.Clients) apicache.Source { return apicache.From(c.Typed.CoreV1().ConfigMaps("")) }
	case resource == "secrets" && needsWhole:
		return func(c apicache.Clients) apicache.Source { return apicache.From(c.Typed.CoreV1().Secrets("")) }
	}
	return nil
}

func (e *Enforcer) cacheOptions() apicache.Options[metav1.Object, entry] {
	name := e.options.Resource
	needsWhole := e.options.Policy.Rules().NeedsWhole(name)
	return apicache.Options[metav1.Object, entry]{
		Resource: name, Typed: typedSource(name, needsWhole), Unstructured: needsWhole,
		Trim: func(resource apicache.Resource, whole metav1.Object) *entry {
			if e.options.Deleter.Excludes(whole.GetNamespace()) {
				return nil
			}
			return trim(e.options.Policy.Read(resource, whole), whole, e.rules)
		},
		OnChange: e.changed,
		OnSynced: func() {
			e.RejudgeAll()
			if e.pods != nil {
				e.pods.RejudgeAll()
			}
		},
	}
}

// newTracker returns nil if no rule tracks use.
func newTracker(options Options, rules []*policy.Rule, listener activity.Listener) *activity.Tracker {
	switch i := slices.IndexFunc(rules, func(r *policy.Rule) bool { return r.TracksUse() }); {
	case i < 0:
		return nil
	case rules[i].State == config.StateUnused:
		return activity.OfClaims(options.UseClient, listener)
	}
	return activity.OfNamespaces(options.UseClient, listener)
}

func (e *Enforcer) changed(key apicache.Key, before, after *entry) {
	e.byJob.Move(key, before.jobKey(), after.jobKey())
	if after == nil && e.use != nil {
		e.use.Forget(key)
	}
	e.Rejudge(key)
	if e.pods != nil {
		for _, pod := range e.pods.byJob.OwnedBy(key) {
			e.pods.Rejudge(pod)
		}
	}
}

// Exists implements activity.Listener.
func (e *Enforcer) Exists(key apicache.Key) bool { return e.objects.Get(key) != nil }
