package policy

import (
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc/apicache"
)

// namespace is what a namespace means for the objects in it.
type namespace struct {
	keepsContents bool
	labels        map[string]string
}

// noNamespace stands in for the namespace of cluster-scoped objects, and of all objects if namespaces are not watched.
var noNamespace = &namespace{}

// Namespaces watches the namespaces for a Policy. While it is not synced, nothing in any namespace is deleted.
type Namespaces struct {
	cache *apicache.Cache[namespace]
	// onRead and subscribers do not change once it runs.
	onRead      func(apicache.Resource, metav1.Object)
	subscribers []func(name string)
}

// NewNamespaces returns a watch that knows no namespace until it runs.
func NewNamespaces(client *apicache.Client) *Namespaces {
	n := &Namespaces{}
	n.cache = apicache.New(client, apicache.Options[*metav1.PartialObjectMetadata, namespace]{
		Resource: "namespaces",
		Trim: func(resource apicache.Resource, meta *metav1.PartialObjectMetadata) *namespace {
			if n.onRead != nil {
				n.onRead(resource, meta)
			}
			return &namespace{keepsContents: keepsContents(meta), labels: meta.Labels}
		},
		OnChange: func(key apicache.Key, before, after *namespace) {
			if after == nil || !n.cache.Synced() {
				return
			}
			if before == nil || before.keepsContents != after.keepsContents || !maps.Equal(before.labels, after.labels) {
				n.notify(key.Name)
			}
		},
		OnSynced: func() { n.notify(metav1.NamespaceAll) },
	})
	return n
}

// Run watches until ctx ends.
func (n *Namespaces) Run(ctx context.Context) error {
	n.cache.Run(ctx)
	return nil
}

// Load lists the namespaces once, in place of Run.
func (n *Namespaces) Load(ctx context.Context) error { return n.cache.Load(ctx) }

// Healthy returns nil, since a watch has no worker to get stuck.
func (*Namespaces) Healthy() error { return nil }

// Ready returns an error before the first listing, and while the API server is out of reach.
func (n *Namespaces) Ready() error { return n.cache.Ready() }

// get returns nil for a namespace that is not known for sure. n may be nil.
func (n *Namespaces) get(name string) *namespace {
	switch {
	case n == nil || name == "":
		return noNamespace
	case !n.cache.Synced():
		return nil
	}
	return n.cache.Get(apicache.Key{Name: name})
}

// subscribe does nothing if n is nil. changed gets metav1.NamespaceAll after a new listing.
func (n *Namespaces) subscribe(changed func(name string)) {
	if n != nil {
		n.subscribers = append(n.subscribers, changed)
	}
}

func (n *Namespaces) notify(name string) {
	for _, changed := range n.subscribers {
		changed(name)
	}
}
