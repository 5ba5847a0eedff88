package rules

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc/apicache"
)

// typedSource returns nil unless a resource is read through a typed client.
func typedSource(resource string, needsWhole bool) func(apicache.Clients) apicache.Source {
	switch {
	// These have a state of their own.
	case resource == jobsResource:
		return apicache.Jobs
	case resource == podsResource:
		return apicache.Pods
	// These come in great numbers, and protobuf costs both ends far less than JSON.
	case resource == configMapsResource && needsWhole:
		return apicache.ConfigMaps
	case resource == secretsResource && needsWhole:
		return apicache.Secrets
	}
	return nil
}

func (e *enforcer) cacheOptions() apicache.Options[metav1.Object, entry] {
	needsWhole := e.Policy.Rules().NeedsWhole(e.resource)
	return apicache.Options[metav1.Object, entry]{
		Resource: e.resource, Typed: typedSource(e.resource, needsWhole), Unstructured: needsWhole,
		Trim: func(resource apicache.Resource, whole metav1.Object) *entry {
			if e.Deleter.Excludes(whole.GetNamespace()) {
				return nil
			}
			return trim(e.Policy.Read(resource, whole), whole, e.rules)
		},
		OnChange: e.changed,
		OnSynced: func() {
			e.rejudgeAll()
			if e.pods != nil {
				e.pods.rejudgeAll()
			}
		},
	}
}

func (e *enforcer) changed(key apicache.Key, before, after *entry) {
	e.byJob.Move(key, before.jobKey(), after.jobKey())
	if after == nil {
		e.use.forget(key)
	}
	e.rejudge(key)
	if e.pods != nil {
		for _, pod := range e.pods.byJob.OwnedBy(key) {
			e.pods.rejudge(pod)
		}
	}
}
