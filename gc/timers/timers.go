// Package timers keeps at most one timer for each key. The controllers use it in place of a
// workqueue's AddAfter, which cannot be cancelled and so holds a deleted object's key until it is due.
package timers

import (
	"sync"
	"time"
)

// Timers is safe for concurrent use.
type Timers[K comparable] struct {
	fire func(K)

	mu      sync.Mutex
	pending map[K]*time.Timer
	closed  bool
}

// New returns timers that call fire, in a goroutine of its own, when a key is due.
func New[K comparable](fire func(K)) *Timers[K] {
	return &Timers[K]{fire: fire, pending: map[K]*time.Timer{}}
}

// Set replaces the key's timer. A zero time only cancels it.
func (t *Timers[K]) Set(key K, due time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.pending[key]; old != nil {
		old.Stop()
		delete(t.pending, key)
	}
	if due.IsZero() || t.closed {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(time.Until(due), func() {
		t.mu.Lock()
		current := t.pending[key] == timer
		if current {
			delete(t.pending, key)
		}
		t.mu.Unlock()
		if current {
			t.fire(key)
		}
	})
	t.pending[key] = timer
}

// Cancel removes the key's timer, if it has one.
func (t *Timers[K]) Cancel(key K) { t.Set(key, time.Time{}) }

// Len returns how many timers are pending.
func (t *Timers[K]) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.pending)
}

// Close cancels every timer, and makes later calls of Set do nothing.
func (t *Timers[K]) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for _, timer := range t.pending {
		timer.Stop()
	}
	clear(t.pending)
}
