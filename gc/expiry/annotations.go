package expiry

import "github.com/sweepd/sweepd/gc/cleanupjob"

// The annotations of a lease, without their prefix.
const (
	keyTTL     = "ttl"
	keyExpires = "expires"
	keyRenew   = "renew-on-change"

	keyStart      = "lease-start"
	keyExpireAt   = "expire-at"
	keyStatus     = "lease-status"
	keyCleanupJob = "cleanup-job"
	keyHeld       = "lease-held"
	keyGrace      = "lease-grace"
	keyGeneration = "lease-generation"
)

// Prefix is the part of an annotation's key before the slash.
type Prefix string

// Key returns the whole key of an annotation.
func (p Prefix) Key(name string) string { return string(p) + "/" + name }

// lookup returns nil for an annotation that is absent. One that is present but empty is a mistake to report.
func (p Prefix) lookup(annotations map[string]string, name string) *string {
	if value, ok := annotations[p.Key(name)]; ok {
		return &value
	}
	return nil
}

// Request is what the user asks for.
type Request struct {
	TTL, Expires, Renew *string
	// Cleanup is whether a Job is to run first.
	Cleanup bool
}

// Asked reports whether there is a lease, valid or not.
func (r Request) Asked() bool { return r.TTL != nil || r.Expires != nil }

// Marks are the annotations that the controller writes. Empty means absent.
type Marks struct {
	Start, ExpireAt, Status, CleanupJob string
	// Held is the end that a copied lease asks for. The lease is held for as long as it asks for that one.
	Held string
	// Grace is ASKED/GIVEN: an end that was past when it appeared, and the one that the object got in its place.
	Grace string
	// Generation is that of the object, if a change renews its lease.
	Generation string
}

// byName returns each mark under its annotation's name.
func (m *Marks) byName() map[string]*string {
	return map[string]*string{
		keyStart: &m.Start, keyExpireAt: &m.ExpireAt, keyStatus: &m.Status, keyCleanupJob: &m.CleanupJob,
		keyHeld: &m.Held, keyGrace: &m.Grace, keyGeneration: &m.Generation,
	}
}

// Read returns the lease that an object's annotations hold.
func (p Prefix) Read(annotations map[string]string) (Request, Marks) {
	request := Request{
		TTL:     p.lookup(annotations, keyTTL),
		Expires: p.lookup(annotations, keyExpires),
		Renew:   p.lookup(annotations, keyRenew),
		Cleanup: p.lookup(annotations, cleanupjob.KeyScript) != nil,
	}
	var marks Marks
	for name, mark := range marks.byName() {
		*mark = annotations[p.Key(name)]
	}
	return request, marks
}

// Patch returns the marks as the annotations of a merge patch, where nil removes.
func (p Prefix) Patch(marks Marks) map[string]*string {
	patch := map[string]*string{}
	for name, mark := range marks.byName() {
		if *mark == "" {
			mark = nil
		}
		patch[p.Key(name)] = mark
	}
	return patch
}
