// Package activity knows when a PersistentVolumeClaim was last used, and a namespace last deployed to.
// Kubernetes records neither, so it watches pods or workloads, and stamps what it knows on the claim or namespace.
package activity

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sweepd/sweepd/gc/apicache"
)

// Listener hears what a Tracker learns. No method may block.
type Listener interface {
	// Exists reports whether there is such a claim or namespace.
	Exists(apicache.Key) bool
	Rejudge(apicache.Key)
	RejudgeAll()
}

// Use is what a Tracker knows of one claim or namespace.
type Use struct {
	// Now is set while a pod has the claim.
	Now bool
	// Last is the latest use that was seen, or zero.
	Last time.Time
	// Dated is set if Last also covers the time before the watch began.
	Dated bool
	// WatchedSince is when the watch last began.
	WatchedSince time.Time
}

// source is a watch of pods, or of one kind of workload.
type source interface {
	Run(context.Context)
	Load(context.Context) error
	Synced() bool
	Ready() error
}

// Tracker follows the use of one resource's objects. It is safe for concurrent use.
type Tracker struct {
	listener Listener
	sources  []source

	mu sync.Mutex
	// users counts the pods of each claim.
	users        map[apicache.Key]int
	uses         map[apicache.Key]Use
	watchedSince time.Time
}

func newTracker(listener Listener) *Tracker {
	return &Tracker{listener: listener, users: map[apicache.Key]int{}, uses: map[apicache.Key]Use{}}
}

// Use returns what is known of an object. It means nothing unless the Tracker is Synced.
func (t *Tracker) Use(key apicache.Key) Use {
	t.mu.Lock()
	defer t.mu.Unlock()
	use := t.uses[key]
	use.Now, use.WatchedSince = t.users[key] > 0, t.watchedSince
	return use
}

// Forget is for a claim or namespace that is gone.
func (t *Tracker) Forget(key apicache.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.uses, key)
}

// Synced reports whether every watch has listed its objects and follows their changes.
func (t *Tracker) Synced() bool {
	for _, s := range t.sources {
		if !s.Synced() {
			return false
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.watchedSince.IsZero()
}

// Run watches until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, s := range t.sources {
		running.Go(func() { s.Run(ctx) })
	}
	running.Wait()
}

// Load lists once, in place of Run.
func (t *Tracker) Load(ctx context.Context) (err error) {
	for _, s := range t.sources {
		err = errors.Join(err, s.Load(ctx))
	}
	return err
}

// Ready returns an error before the first listings, and while the API server is out of reach.
func (t *Tracker) Ready() (err error) {
	for _, s := range t.sources {
		err = errors.Join(err, s.Ready())
	}
	return err
}

// note records a use.
func (t *Tracker) note(key apicache.Key, at time.Time, dated bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	use := t.uses[key]
	if at.After(use.Last) {
		use.Last = at
	}
	use.Dated = use.Dated || dated
	t.uses[key] = use
}

// listed is for the end of a listing, before which a use may have gone unseen.
func (t *Tracker) listed() {
	t.mu.Lock()
	t.watchedSince = time.Now()
	t.mu.Unlock()
}
