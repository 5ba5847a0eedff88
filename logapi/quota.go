package logapi

import (
	"context"
	"sync"
	"time"
)

// Caller is whom a request counts against.
type Caller struct {
	User string
	// Namespace is the one that is asked about. It is empty for all.
	Namespace string
}

// Quota shares a number of slots among callers. It is safe for concurrent use.
//
// A user gets three quarters of what other users leave, so it takes many to use it up. A namespace
// gets seven eighths, because its owner can make any number of service accounts.
type Quota struct {
	Total int

	mu                  sync.Mutex
	used                int
	byUser, byNamespace map[string]int
	// freed is closed, and replaced, at each release.
	freed chan struct{}
}

// NewQuota returns a quota of that many slots.
func NewQuota(total int) *Quota {
	return &Quota{Total: total, byUser: map[string]int{}, byNamespace: map[string]int{}, freed: make(chan struct{})}
}

// PerUser returns the most that one user can get.
func (q *Quota) PerUser() int { return userShare(q.Total) }

func userShare(slots int) int { return max(slots*3/4, 1) }

// Acquire takes a slot. It waits that long for one, since most requests are short.
func (q *Quota) Acquire(ctx context.Context, caller Caller, wait time.Duration) (release func(), ok bool) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		freed := q.try(caller)
		if freed == nil {
			return func() { q.release(caller) }, true
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, false
		}
	}
}

// try returns nil if it took a slot.
func (q *Quota) try(caller Caller) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	own := q.byUser[caller.User]
	leftByOthers := q.Total - (q.used - own)
	userIsFull := own >= userShare(leftByOthers)
	namespaceIsFull := q.byNamespace[caller.Namespace] >= max(q.Total*7/8, 1)
	if q.used >= q.Total || userIsFull || namespaceIsFull {
		return q.freed
	}
	q.used++
	q.byUser[caller.User]++
	q.byNamespace[caller.Namespace]++
	return nil
}

func (q *Quota) release(caller Caller) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.used--
	decrement(q.byUser, caller.User)
	decrement(q.byNamespace, caller.Namespace)
	close(q.freed)
	q.freed = make(chan struct{})
}

func decrement(counts map[string]int, key string) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}
