package rules

import (
	"bytes"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
)

// deployed are the resources whose change is a deploy.
var deployed = []string{"deployments.apps", "statefulsets.apps", "daemonsets.apps", "cronjobs.batch"}

// watchDeploys takes it for a deploy when a workload is created, changed or deleted.
func (e *enforcer) watchDeploys() {
	for _, resource := range deployed {
		e.watches = append(e.watches, apicache.New(e.Client.For("rules_idle"), apicache.Options[*metav1.PartialObjectMetadata, time.Time]{
			Resource: resource, Trim: lastDeploy,
			OnChange: e.workloadChanged, OnListed: e.use.listed, OnSynced: e.rejudgeAll,
		}))
	}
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

func (e *enforcer) workloadChanged(key apicache.Key, before, after *time.Time) {
	namespace := apicache.Key{Name: key.Namespace}
	switch {
	case after != nil && before != nil && after.Equal(*before):
		return
	case after != nil:
		e.use.note(namespace, *after, true)
	case e.objects.Get(namespace) != nil:
		e.use.note(namespace, time.Now(), true)
	}
	e.rejudge(namespace)
}
