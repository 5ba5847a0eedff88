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

// Jobs is the Source of all Jobs, for Options.Typed.
func Jobs(clients Clients) Source { return From(clients.Typed.BatchV1().Jobs(metav1.NamespaceAll)) }

// Pods is the Source of all pods, for Options.Typed.
func Pods(clients Clients) Source { return From(clients.Typed.CoreV1().Pods(metav1.NamespaceAll)) }
