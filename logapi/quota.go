package logapi

import (
	"context"
	"sync"
	"time"
)

// Quota shares a number of slots among tenants. It is safe for concurrent use.
type Quota struct {
	// Total and Each are the limits.
	Total, Each int

	mu   sync.Mutex
	used int
	by   map[string]int
	// freed is closed, and replaced, at each release.
	freed chan struct{}
}

// NewQuota returns a quota of which one tenant can take three quarters.
func NewQuota(total int) *Quota {
	return &Quota{Total: total, Each: max(total*3/4, 1), by: map[string]int{}, freed: make(chan struct{})}
}

// Acquire takes a slot. It waits that long for one, since most requests are short.
func (q *Quota) Acquire(ctx context.Context, tenant string, wait time.Duration) (release func(), ok bool) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		freed := q.try(tenant)
		if freed == nil {
			return func() { q.release(tenant) }, true
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, false
		}
	}
}

// try returns nil if it took a slot.
func (q *Quota) try(tenant string) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.used >= q.Total || q.by[tenant] >= q.Each {
		return q.freed
	}
	q.used++
	q.by[tenant]++
	return nil
}

func (q *Quota) release(tenant string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.used--
	if q.by[tenant]--; q.by[tenant] == 0 {
		delete(q.by, tenant)
	}
	close(q.freed)
	q.freed = make(chan struct{})
}
