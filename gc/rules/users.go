package rules

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc/apicache"
)

// userKinds are the kinds whose references keep an object. plan and why name the first that does.
var userKinds = [...]struct {
	kind, resource string
	source         func(apicache.Clients) apicache.Source
}{
	{"CronJob", "cronjobs.batch", apicache.CronJobs},
	{"Deployment", "deployments.apps", apicache.Deployments},
	{"StatefulSet", "statefulsets.apps", apicache.StatefulSets},
	{"DaemonSet", "daemonsets.apps", apicache.DaemonSets},
	{"ReplicaSet", replicaSetsResource, apicache.ReplicaSets},
	{"ReplicationController", "replicationcontrollers", apicache.ReplicationControllers},
	{"Job", jobsResource, apicache.Jobs},
	{"pod", podsResource, apicache.Pods},
}

// users tells the enforcers, by their resource, which of their objects the pods and workloads refer to.
type users map[string]*enforcer

// watch gives all the enforcers the same watches.
func (u users) watch(client *apicache.Client) {
	for kind, user := range userKinds {
		cache := apicache.New(client, apicache.Options[metav1.Object, references]{
			Resource: user.resource, Typed: user.source, Trim: u.trim,
			OnChange: func(key apicache.Key, before, after *references) { u.changed(kind, key.Namespace, before, after) },
			OnListed: u.listed, OnSynced: u.rejudgeAll,
		})
		for _, e := range u {
			e.watches = append(e.watches, cache)
		}
	}
}

// trim returns nil for a workload that refers to nothing that a rule could delete.
func (u users) trim(_ apicache.Resource, workload metav1.Object) *references {
	var wanted references
	for _, r := range referencesOf(workload) {
		if u[r.resource] != nil && !slices.Contains(wanted, r) {
			wanted = append(wanted, r)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	return &wanted
}

// changed counts the new references first, so that an object with both never looks unused.
func (u users) changed(kind int, namespace string, before, after *references) {
	if before != nil && after != nil && slices.Equal(*before, *after) {
		return
	}
	if after != nil {
		u.count(kind, namespace, *after, 1)
	}
	if before != nil {
		u.count(kind, namespace, *before, -1)
	}
}

func (u users) count(kind int, namespace string, all references, change int32) {
	for _, r := range all {
		e, key := u[r.resource], apicache.Key{Name: r.name}
		if isNamespaced[r.resource] {
			key.Namespace = namespace
		}
		objects := e.named(key)
		// The time comes first, so that a claim never looks unused since long ago.
		if e.stamps != nil {
			for _, object := range objects {
				e.use.note(object, time.Now(), false)
			}
		}
		e.use.count(key, kind, change)
		for _, object := range objects {
			e.rejudge(object)
		}
	}
}

func (u users) listed() {
	for _, e := range u {
		e.use.listed()
	}
}

func (u users) rejudgeAll() {
	for _, e := range u {
		e.rejudgeAll()
	}
}

// named returns the objects that a reference stands for, as far as they exist.
func (e *enforcer) named(key apicache.Key) []apicache.Key {
	if strings.HasSuffix(key.Name, anyOrdinal) {
		isOther := func(claim apicache.Key) bool { return withAnyOrdinal(claim.Name) != key.Name }
		return slices.DeleteFunc(e.objects.KeysIn(key.Namespace), isOther)
	}
	if e.objects.Get(key) == nil {
		return nil
	}
	return []apicache.Key{key}
}
