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

// source reads any resource: whole objects as *unstructured.Unstructured, or else only their metadata.
func (c Clients) source(resource Resource, whole bool) Source {
	partial, dynamic := c.Metadata.Resource(resource.GroupVersionResource), c.Dynamic.Resource(resource.GroupVersionResource)
	switch limitedOutside := c.Only != "" && !resource.Namespaced; {
	case !limitedOutside && whole:
		return From(dynamic.Namespace(c.Only))
	case !limitedOutside:
		return From(partial.Namespace(c.Only))
	}
	// Of all that is cluster-scoped, only the namespace itself counts. Its members may get it, but not list it.
	return Source{list: func(ctx context.Context, _ metav1.ListOptions) (_ runtime.Object, err error) {
		var namespace runtime.Object
		switch {
		case resource.GroupResource().String() != "namespaces":
			return &metav1.List{}, nil
		case whole:
			namespace, err = dynamic.Get(ctx, c.Only, metav1.GetOptions{})
		default:
			namespace, err = partial.Get(ctx, c.Only, metav1.GetOptions{})
		}
		return &metav1.List{Items: []runtime.RawExtension{{Object: namespace}}}, err
	}}
}

// The Sources of whole objects, for Options.Typed.
var (
	Pods                   = func(c Clients) Source { return From(c.Typed.CoreV1().Pods(c.Only)) }
	ConfigMaps             = func(c Clients) Source { return From(c.Typed.CoreV1().ConfigMaps(c.Only)) }
	Secrets                = func(c Clients) Source { return From(c.Typed.CoreV1().Secrets(c.Only)) }
	ReplicationControllers = func(c Clients) Source { return From(c.Typed.CoreV1().ReplicationControllers(c.Only)) }
	Jobs                   = func(c Clients) Source { return From(c.Typed.BatchV1().Jobs(c.Only)) }
	CronJobs               = func(c Clients) Source { return From(c.Typed.BatchV1().CronJobs(c.Only)) }
	Deployments            = func(c Clients) Source { return From(c.Typed.AppsV1().Deployments(c.Only)) }
	ReplicaSets            = func(c Clients) Source { return From(c.Typed.AppsV1().ReplicaSets(c.Only)) }
	StatefulSets           = func(c Clients) Source { return From(c.Typed.AppsV1().StatefulSets(c.Only)) }
	DaemonSets             = func(c Clients) Source { return From(c.Typed.AppsV1().DaemonSets(c.Only)) }
)
