package server

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/logstore/podinfo"
)

func TestOnlyBuiltInOwnersAreRuledOutByAPodsName(t *testing.T) {
	for _, test := range []struct {
		kind, name, pod, podOwner string
		want                      bool
	}{
		{"", "", "web-1", "web", true},
		{"Deployment", "web", "web-5d9-x7k2p", "web-5d9", true},
		{"Deployment", "web", "db-0", "db", false},
		{"ReplicaSet", "web", "stray", "web", true},
		{"prometheus", "k8s", "prometheus-k8s-0", "prometheus-k8s", true},
		{"CronJob", "report", "manual-9dq4f", "manual", true},
	} {
		pod := metav1.ObjectMeta{Name: test.pod, OwnerReferences: []metav1.OwnerReference{{Name: test.podOwner}}}
		if got := mayOwn(podinfo.Owner{Kind: test.kind, Name: test.name}, pod); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}
