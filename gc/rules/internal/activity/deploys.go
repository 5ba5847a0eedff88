package activity

import (
	"bytes"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
)

// workloads are the resources whose change is a deploy.
var workloads = []string{"deployments.apps", "statefulsets.apps", "daemonsets.apps", "cronjobs.batch"}

// OfNamespaces returns a Tracker of namespaces. To create, change or delete a workload is to deploy.
func OfNamespaces(client *apicache.Client, listener Listener) *Tracker {
	t := newTracker(listener)
	for _, resource := range workloads {
		t.sources = append(t.sources, apicache.New(client, apicache.Options[*metav1.PartialObjectMetadata, time.Time]{
			Resource: resource,
			Trim:     lastDeploy,
			OnChange: t.workloadChanged,
			OnListed: t.listed,
			OnSynced: listener.RejudgeAll,
		}))
	}
	return t
}

// lastDeploy leaves out the subresources, so a status or an autoscaler is no deploy.
func lastDeploy(_ apicache.Resource, meta *metav1.PartialObjectMetadata) *time.Time {
	if len(meta.ManagedFields) == 0 {
		return new(time.Now()) // Without them, any change may be a deploy.
	}
	last := meta.CreationTimestamp.Time
	for _, entry := range meta.ManagedFields {
		if entry.Subresource == "" && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:spec"`)) {
			last = policy.Later(last, entry.Time)
		}
	}
	return &last
}

func (t *Tracker) workloadChanged(key apicache.Key, before, after *time.Time) {
	namespace := apicache.Key{Name: key.Namespace}
	switch {
	case after != nil && before != nil && after.Equal(*before):
		return
	case after != nil:
		t.note(namespace, *after, true)
	case t.listener.Exists(namespace):
		t.note(namespace, time.Now(), true)
	}
	t.listener.Rejudge(namespace)
}
