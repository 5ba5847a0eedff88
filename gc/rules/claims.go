package rules

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sweepd/sweepd/gc/apicache"
)

// watchClaims counts a claim as in use while any pod names it, even a finished one.
func (e *enforcer) watchClaims() {
	e.watches = append(e.watches, apicache.New(e.Client.For("rules_use"), apicache.Options[*corev1.Pod, []string]{
		Resource: podsResource, Typed: apicache.Pods, Trim: claimsOf,
		OnChange: e.podChanged, OnListed: e.use.listed, OnSynced: e.rejudgeAll,
	}))
}

// claimsOf returns nil for a pod without claims.
func claimsOf(_ apicache.Resource, pod *corev1.Pod) *[]string {
	var claims []string
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, pod.Name+"-"+volume.Name)
		}
	}
	if len(claims) == 0 {
		return nil
	}
	return &claims
}

func (e *enforcer) podChanged(pod apicache.Key, before, after *[]string) {
	if before != nil && after != nil && slices.Equal(*before, *after) {
		return
	}
	if after != nil {
		e.countUses(pod.Namespace, *after, 1)
	}
	if before != nil {
		e.countUses(pod.Namespace, *before, -1)
	}
}

func (e *enforcer) countUses(namespace string, claims []string, change int) {
	for _, name := range claims {
		key := apicache.Key{Namespace: namespace, Name: name}
		// The time comes first, so that the claim never looks unused since long ago.
		if e.objects.Get(key) != nil {
			e.use.note(key, time.Now(), false)
		}
		e.use.count(key, change)
		e.rejudge(key)
	}
}
