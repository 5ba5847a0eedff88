package apicache

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// Source reads the objects of one resource.
type Source struct {
	list  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// listWatcher is any of client-go's clients for one resource.
type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// From makes a Source of a client, such as clients.Typed.BatchV1().Jobs("").
func From[L runtime.Object](client listWatcher[L]) Source {
	return Source{
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		watch: client.Watch,
	}
}

// The Sources of whole objects, for Options.Typed.
var (
	Pods                   = func(c Clients) Source { return From(c.Typed.CoreV1().Pods("")) }
	ConfigMaps             = func(c Clients) Source { return From(c.Typed.CoreV1().ConfigMaps("")) }
	Secrets                = func(c Clients) Source { return From(c.Typed.CoreV1().Secrets("")) }
	ReplicationControllers = func(c Clients) Source { return From(c.Typed.CoreV1().ReplicationControllers("")) }
	Jobs                   = func(c Clients) Source { return From(c.Typed.BatchV1().Jobs("")) }
	CronJobs               = func(c Clients) Source { return From(c.Typed.BatchV1().CronJobs("")) }
	Deployments            = func(c Clients) Source { return From(c.Typed.AppsV1().Deployments("")) }
	ReplicaSets            = func(c Clients) Source { return From(c.Typed.AppsV1().ReplicaSets("")) }
	StatefulSets           = func(c Clients) Source { return From(c.Typed.AppsV1().StatefulSets("")) }
	DaemonSets             = func(c Clients) Source { return From(c.Typed.AppsV1().DaemonSets("")) }
)
