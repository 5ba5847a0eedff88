package activity

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sweepd/sweepd/gc/apicache"
)

// OfClaims returns a Tracker of PersistentVolumeClaims. A claim is in use while any pod names it, even a finished one.
func OfClaims(client *apicache.Client, listener Listener) *Tracker {
	t := newTracker(listener)
	t.sources = []source{apicache.New(client, apicache.Options[*corev1.Pod, []string]{
		Resource: "pods",
		Typed:    apicache.Pods,
		Trim:     claimsOf,
		OnChange: t.podChanged,
		OnListed: t.listed,
		OnSynced: listener.RejudgeAll,
	})}
	return t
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

func (t *Tracker) podChanged(pod apicache.Key, before, after *[]string) {
	if before != nil && after != nil && slices.Equal(*before, *after) {
		return
	}
	if after != nil {
		t.count(pod.Namespace, *after, 1)
	}
	if before != nil {
		t.count(pod.Namespace, *before, -1)
	}
}

func (t *Tracker) count(namespace string, claims []string, change int) {
	for _, name := range claims {
		key := apicache.Key{Namespace: namespace, Name: name}
		// The time comes first, so that the claim never looks unused since long ago.
		if t.listener.Exists(key) {
			t.note(key, time.Now(), false)
		}
		t.mu.Lock()
		if t.users[key] += change; t.users[key] == 0 {
			delete(t.users, key)
		}
		t.mu.Unlock()
		t.listener.Rejudge(key)
	}
}
