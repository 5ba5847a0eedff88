package podinfo

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is one of Kubernetes' own types that have pods.
type Kind struct {
	Name, ShortName string
	Resource        schema.GroupVersionResource
}

var kinds = []Kind{
	{"Pod", "po", v1("", "pods")},
	{"Service", "svc", v1("", "services")},
	{"ReplicationController", "rc", v1("", "replicationcontrollers")},
	{"Deployment", "deploy", v1("apps", "deployments")},
	{"ReplicaSet", "rs", v1("apps", "replicasets")},
	{"StatefulSet", "sts", v1("apps", "statefulsets")},
	{"DaemonSet", "ds", v1("apps", "daemonsets")},
	{"Job", "job", v1("batch", "jobs")},
	{"CronJob", "cj", v1("batch", "cronjobs")},
}

func v1(group, resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}
}

// KindNamed takes kubectl's spellings of a type, such as deploy, Deployment and deployments.v1.apps.
func KindNamed(typed string) (Kind, bool) {
	name, group, _ := strings.Cut(strings.ToLower(typed), ".")
	for _, kind := range kinds {
		names := []string{strings.ToLower(kind.Name), kind.ShortName, kind.Resource.Resource}
		groups := []string{"", kind.Resource.Group, "v1." + kind.Resource.Group}
		if slices.Contains(names, name) && slices.Contains(groups, group) {
			return kind, true
		}
	}
	return Kind{}, false
}
