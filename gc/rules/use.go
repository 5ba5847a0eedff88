package rules

import (
	"sync"
	"time"

	"github.com/sweepd/sweepd/gc/apicache"
)

// use is what is known of one object.
type use struct {
	// by is the kind of a workload that refers to the object now, or empty.
	by string
	// last is the latest use that was seen, or zero.
	last time.Time
	// dated is set if last also covers the time before the watch began.
	dated bool
	// watchedSince is when the watch last began.
	watchedSince time.Time
}

// userCounts has how many of each of the userKinds refer to an object.
type userCounts [len(userKinds)]int32

// useTracker knows which objects are in use, when a claim last was, and when a namespace was last deployed to. Kubernetes records none of it.
type useTracker struct {
	mu           sync.Mutex
	users        map[apicache.Key]userCounts
	uses         map[apicache.Key]use
	watchedSince time.Time
}

func newUseTracker() *useTracker {
	return &useTracker{users: map[apicache.Key]userCounts{}, uses: map[apicache.Key]use{}}
}

// of means nothing unless the watches are synced.
func (t *useTracker) of(key apicache.Key) use {
	t.mu.Lock()
	defer t.mu.Unlock()
	u := t.uses[key]
	u.watchedSince = t.watchedSince
	byName, byTemplate := t.users[key], t.users[apicache.Key{Namespace: key.Namespace, Name: withAnyOrdinal(key.Name)}]
	for kind, user := range userKinds {
		if byName[kind]+byTemplate[kind] > 0 {
			u.by = user.kind
			break
		}
	}
	return u
}

// forget is for an object that is gone.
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

func (t *useTracker) count(key apicache.Key, kind int, change int32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts := t.users[key]
	counts[kind] += change
	t.users[key] = counts
	if counts == (userCounts{}) {
		delete(t.users, key)
	}
}

// listed is for the end of a listing, before which a use may have gone unseen.
func (t *useTracker) listed() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchedSince = time.Now()
}
