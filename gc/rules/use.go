package rules

import (
	"sync"
	"time"

	"github.com/sweepd/sweepd/gc/apicache"
)

// use is what is known of one claim or namespace.
type use struct {
	// now is set while a pod has the claim.
	now bool
	// last is the latest use that was seen, or zero.
	last time.Time
	// dated is set if last also covers the time before the watch began.
	dated bool
	// watchedSince is when the watch last began.
	watchedSince time.Time
}

// useTracker knows when a claim was last used, or a namespace last deployed to. Kubernetes records neither.
type useTracker struct {
	mu sync.Mutex
	// users counts the pods of each claim.
	users        map[apicache.Key]int
	uses         map[apicache.Key]use
	watchedSince time.Time
}

func newUseTracker() *useTracker {
	return &useTracker{users: map[apicache.Key]int{}, uses: map[apicache.Key]use{}}
}

// of means nothing unless the watches are synced.
func (t *useTracker) of(key apicache.Key) use {
	t.mu.Lock()
	defer t.mu.Unlock()
	u := t.uses[key]
	u.now, u.watchedSince = t.users[key] > 0, t.watchedSince
	return u
}

// forget is for a claim or namespace that is gone.
func (t *useTracker) forget(key apicache.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.uses, key)
}

// note records a use.
func (t *useTracker) note(key apicache.Key, at time.Time, dated bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	u := t.uses[key]
	if at.After(u.last) {
		u.last = at
	}
	u.dated = u.dated || dated
	t.uses[key] = u
}

func (t *useTracker) count(key apicache.Key, change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users[key] += change; t.users[key] == 0 {
		delete(t.users, key)
	}
}

// listed is for the end of a listing, before which a use may have gone unseen.
func (t *useTracker) listed() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchedSince = time.Now()
}
