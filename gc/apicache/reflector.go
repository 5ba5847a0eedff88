package apicache

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sweepd/sweepd/internal/pause"
)

// reflector fills a Cache. It is a type of its own so that a Cache's users need not name O.
type reflector[O metav1.Object, T any] struct {
	*Cache[T]
	options Options[O, T]
}

// list returns the source, and the options from which to watch it.
func (r reflector[O, T]) list(ctx context.Context) (source Source, selection metav1.ListOptions, err error) {
	resource, err := r.client.Resolve(ctx, r.name)
	if err != nil {
		return source, selection, err
	}
	r.mu.Lock()
	r.resource = resource
	r.mu.Unlock()
	source = r.client.streams.source(resource, r.options.Unstructured)
	if r.options.Typed != nil {
		source = r.options.Typed(r.client.streams)
	}

	vanished := map[Key]bool{}
	for _, key := range r.Keys() {
		vanished[key] = true
	}
	selection = metav1.ListOptions{LabelSelector: r.options.LabelSelector, FieldSelector: r.options.FieldSelector}
	selection.ResourceVersion, err = Each(ctx, source, selection, func(object O) {
		delete(vanished, keyOf(object))
		r.store(keyOf(object), r.options.Trim(resource, object))
	})
	if err != nil {
		return source, selection, err
	}
	for key := range vanished {
		r.store(key, nil)
	}
	if r.options.OnListed != nil {
		r.options.OnListed()
	}
	return source, selection, nil
}

func (r reflector[O, T]) listOnce(ctx context.Context) error {
	_, _, err := r.list(ctx)
	r.setProblem(err)
	return err
}

func (r reflector[O, T]) listAndWatch(ctx context.Context) error {
	source, selection, err := r.list(ctx)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		began := time.Now()
		if selection.ResourceVersion, err = r.watch(ctx, source, selection); err != nil {
			return err
		}
		pause.For(ctx, firstRetry-time.Since(began)) // A server that ends each watch at once is not hammered.
	}
	return ctx.Err()
}

// watch applies changes until the server ends the watch, and returns where to go on from.
func (r reflector[O, T]) watch(ctx context.Context, source Source, options metav1.ListOptions) (string, error) {
	length := wait.Jitter(watchTime, 1)
	options.AllowWatchBookmarks, options.TimeoutSeconds = true, new(int64(length.Seconds()))
	ctx, cancel := context.WithTimeout(ctx, length+callTimeout)
	defer cancel()
	changes, err := source.watch(ctx, options)
	if err != nil {
		return "", err
	}
	defer changes.Stop()
	if !r.Synced() {
		r.setProblem(nil)
		r.client.Report(r.name, nil)
		r.client.log.Info("watching", "resource", r.name)
		if r.options.OnSynced != nil {
			r.options.OnSynced()
		}
	}

	resource, version := r.Resource(), options.ResourceVersion
	for change := range changes.ResultChan() {
		object, ok := change.Object.(O)
		if !ok {
			return "", apierrors.FromObject(change.Object)
		}
		version = object.GetResourceVersion()
		switch change.Type {
		case watch.Added, watch.Modified:
			r.store(keyOf(object), r.options.Trim(resource, object))
		case watch.Deleted:
			r.store(keyOf(object), nil)
		}
	}
	return version, nil
}

func (r reflector[O, T]) store(key Key, after *T) {
	r.mu.Lock()
	before := r.entries[key]
	if after == nil {
		delete(r.entries, key)
	} else {
		r.entries[key] = after
	}
	count := len(r.entries)
	r.mu.Unlock()
	if before == nil && after == nil {
		return
	}
	r.client.metrics.cached.WithLabelValues(r.client.controller, r.name).Set(float64(count))
	if r.options.OnChange != nil {
		r.options.OnChange(key, before, after)
	}
}

func keyOf(object metav1.Object) Key {
	return Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}
