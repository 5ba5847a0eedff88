// Package store watches the listed resources, and keeps the objects that have a lease.
package store

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/expiry/internal/lease"
	"github.com/sweepd/sweepd/gc/policy"
)

// Key names an object of any listed resource.
type Key struct {
	Resource string
	apicache.Key
}

// Entry is what is kept of an object that has a lease, or the marks of one.
type Entry struct {
	policy.Object
	Lease lease.Lease
}

// Options are what a Store needs.
type Options struct {
	Resources  []string
	Prefix     lease.Prefix
	WarnBefore time.Duration
	Client     *apicache.Client
	Policy     *policy.Policy
	Deleter    *gc.Deleter
	// OnChange hears of each entry that came, changed or went. It must not block.
	OnChange func(Key)
}

// Store is safe for concurrent use.
type Store struct {
	options Options
	caches  map[string]*apicache.Cache[Entry]
}

// New returns a store that is empty until it runs.
func New(options Options) *Store {
	s := &Store{options: options, caches: map[string]*apicache.Cache[Entry]{}}
	for _, name := range options.Resources {
		s.caches[name] = s.newCache(name)
		policy.OnChange(options.Policy, s.caches[name], func(key apicache.Key) { options.OnChange(Key{name, key}) })
	}
	return s
}

func (s *Store) newCache(name string) *apicache.Cache[Entry] {
	return apicache.New(s.options.Client, apicache.Options[*metav1.PartialObjectMetadata, Entry]{
		Resource: name,
		Trim: func(resource apicache.Resource, meta *metav1.PartialObjectMetadata) *Entry {
			return s.trim(name, s.options.Policy.Read(resource, meta), meta)
		},
		OnChange: func(key apicache.Key, _, _ *Entry) { s.options.OnChange(Key{name, key}) },
	})
}

// trim returns nil for an object that the controller has nothing to do for.
func (s *Store) trim(resource string, object policy.Object, meta metav1.Object) *Entry {
	request, marks := s.options.Prefix.Read(meta.GetAnnotations())
	if !request.Asked() && marks == (lease.Marks{}) {
		return nil
	}
	if object.Terminating || s.options.Deleter.Protection(object.Object) == policy.ReasonExcluded {
		return nil
	}
	e := &Entry{Object: object, Lease: lease.Lease{
		Request: request, Marks: marks, Origin: s.options.Prefix.OriginOf(object.Kind, meta),
		Created: meta.GetCreationTimestamp().Time, Seen: time.Now(),
		Owned: metav1.GetControllerOfNoCopy(meta) != nil, Generation: meta.GetGeneration(),
	}}
	if s.options.Deleter.DryRun() {
		// No start gets written, and an unrelated edit must not move it.
		last := s.Get(Key{resource, apicache.Key{Namespace: object.Namespace, Name: object.Name}})
		if last != nil && last.UID == object.UID && last.Lease.Marks.Start == marks.Start {
			e.Lease.Seen = last.Lease.Seen
		}
	}
	return e
}

// Lists reports whether a resource is one of the listed. The other methods take only keys of those.
func (s *Store) Lists(resource string) bool { return s.caches[resource] != nil }

// Get returns an object's entry, or nil.
func (s *Store) Get(key Key) *Entry { return s.caches[key.Resource].Get(key.Key) }

// Synced reports whether a missing entry of a resource means that the object has no lease.
func (s *Store) Synced(resource string) bool { return s.caches[resource].Synced() }

// Client returns the client with which to read, change or delete an object.
func (s *Store) Client(key Key) metadata.ResourceInterface {
	resource := s.caches[key.Resource].Resource()
	return s.options.Client.Metadata.Resource(resource.GroupVersionResource).Namespace(key.Namespace)
}

// Judge says where an entry's lease stands.
func (s *Store) Judge(e *Entry, now time.Time) lease.Verdict {
	l := e.Lease
	switch decision := s.options.Policy.Decide(e.Object); decision.Reason {
	case policy.ReasonNamespaceUnknown:
		return lease.Verdict{Phase: lease.Kept, Marks: l.Marks} // This passes, so nothing is written for it.
	case policy.ReasonLease:
	case policy.ReasonKeepContents:
		l.KeptBecause = "the namespace has sweepd.io/keep-contents"
	case policy.ReasonBadKeys:
		l.KeptBecause = e.BadKeys
	case policy.ReasonKeep:
		l.KeptBecause = "sweepd.io/keep is set"
	default:
		l.KeptBecause = cmp.Or(decision.Reason, "no lease")
	}
	if s.options.Deleter.DryRun() {
		l.Marks = l.Judge(l.Seen, s.options.WarnBefore).Marks // As if they had been written.
		l.Origin.StatusCopied, l.Origin.EndCopied = false, false
	}
	return l.Judge(now, s.options.WarnBefore)
}

// Run watches until ctx ends.
func (s *Store) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, cache := range s.caches {
		running.Go(func() { cache.Run(ctx) })
	}
	running.Wait()
}

// Ready returns an error until each resource is listed, or known to be missing, broken or forbidden.
func (s *Store) Ready() (err error) {
	for _, cache := range s.caches {
		err = errors.Join(err, cache.Ready())
	}
	return err
}
