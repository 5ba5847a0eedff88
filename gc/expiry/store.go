package expiry

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
)

// entry is what is kept of an object that has a lease, or the marks of one.
type entry struct {
	policy.Object
	Lease Lease
}

func (c *Controller) watch(name string) {
	schedule := func(key apicache.Key) { c.due.Schedule(Key{Resource: name, Key: key}) }
	cache := apicache.New(c.Client.For("expiry"), apicache.Options[*metav1.PartialObjectMetadata, entry]{
		Resource: name,
		Trim: func(resource apicache.Resource, meta *metav1.PartialObjectMetadata) *entry {
			return c.trim(name, c.Policy.Read(resource, meta), meta)
		},
		OnChange: func(key apicache.Key, _, _ *entry) { schedule(key) },
	})
	policy.OnChange(c.Policy, cache, schedule)
	c.caches[name] = cache
	c.Watches = append(c.Watches, cache)
}

// trim returns nil for an object that the controller has nothing to do for.
func (c *Controller) trim(resource string, object policy.Object, meta metav1.Object) *entry {
	request, marks := c.prefix.Read(meta.GetAnnotations())
	if !request.Asked() && marks == (Marks{}) {
		return nil
	}
	if object.Terminating || c.Deleter.Protection(object.Object) == policy.ReasonExcluded {
		return nil
	}
	e := &entry{Object: object, Lease: Lease{
		Request: request, Marks: marks, Origin: c.prefix.OriginOf(object.Kind, meta),
		Created: meta.GetCreationTimestamp().Time, Seen: time.Now(),
		Owned: metav1.GetControllerOfNoCopy(meta) != nil, Generation: meta.GetGeneration(),
	}}
	if c.Deleter.DryRun() {
		// No start gets written, and an unrelated edit must not move it.
		last := c.get(Key{Resource: resource, Key: apicache.Key{Namespace: object.Namespace, Name: object.Name}})
		if last != nil && last.UID == object.UID && last.Lease.Marks.Start == marks.Start {
			e.Lease.Seen = last.Lease.Seen
		}
	}
	return e
}

// get returns an object's entry, or nil.
func (c *Controller) get(key Key) *entry { return c.caches[key.Resource].Get(key.Key) }

// clientFor returns the client with which to read, change or delete an object.
func (c *Controller) clientFor(key Key) metadata.ResourceInterface {
	resource := c.caches[key.Resource].Resource()
	return c.Client.Metadata.Resource(resource.GroupVersionResource).Namespace(key.Namespace)
}

// judge says where an entry's lease stands.
func (c *Controller) judge(e *entry, now time.Time) Verdict {
	l := e.Lease
	switch decision := c.Policy.Decide(e.Object); decision.Reason {
	case policy.ReasonNamespaceUnknown:
		return Verdict{Phase: Kept, Marks: l.Marks} // This passes, so nothing is written for it.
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
	if c.Deleter.DryRun() {
		l.Marks = l.Judge(l.Seen, c.warnBefore).Marks // As if they had been written.
		l.Origin.StatusCopied, l.Origin.EndCopied = false, false
	}
	return l.Judge(now, c.warnBefore)
}
