package policy

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc/apicache"
)

// namespace is what a namespace means for the objects in it.
type namespace struct {
	keepsContents bool
	labels        map[string]string
}

// noNamespace stands in for the namespace of cluster-scoped objects.
var noNamespace = &namespace{}

func (p *Policy) watchNamespaces(client *apicache.Client) {
	p.namespaces = apicache.New(client, apicache.Options[*metav1.PartialObjectMetadata, namespace]{
		Resource: "namespaces",
		Trim: func(resource apicache.Resource, meta *metav1.PartialObjectMetadata) *namespace {
			p.Read(resource, meta) // It warns of bad keys.
			return &namespace{keepsContents: keepsContents(meta), labels: meta.Labels}
		},
		OnChange: func(key apicache.Key, before, after *namespace) {
			if after == nil || !p.namespaces.Synced() {
				return
			}
			if before == nil || before.keepsContents != after.keepsContents || !maps.Equal(before.labels, after.labels) {
				p.notify(key.Name)
			}
		},
		OnSynced: func() { p.notify(metav1.NamespaceAll) },
	})
	p.Watches = append(p.Watches, p.namespaces)
}

// namespace returns nil for one that is not known for sure.
func (p *Policy) namespace(name string) *namespace {
	switch {
	case name == "":
		return noNamespace
	case !p.namespaces.Synced():
		return nil
	}
	return p.namespaces.Get(apicache.Key{Name: name})
}

// OnChange has rejudge called for each of a cache's objects whose decision may have changed
// without a change of its own. It must be called before the policy runs.
func OnChange[T any](p *Policy, cache *apicache.Cache[T], rejudge func(apicache.Key)) {
	p.subscribers = append(p.subscribers, func(namespace string) {
		for _, key := range cache.KeysIn(namespace) {
			rejudge(key)
		}
	})
}

func (p *Policy) notify(namespace string) {
	for _, changed := range p.subscribers {
		changed(namespace)
	}
}
