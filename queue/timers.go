package queue

import (
	"sync"
	"time"
)

// timers keeps at most one timer for each key. A workqueue's own AddAfter cannot be
// cancelled, and so keeps a deleted object's key until it is due.
type timers[K comparable] struct {
	fire func(K)

	mu      sync.Mutex
	pending map[K]*time.Timer
	closed  bool
}

// newTimers returns timers that call fire, in a goroutine of its own, when a key is due.
func newTimers[K comparable](fire func(K)) *timers[K] {
	return &timers[K]{fire: fire, pending: map[K]*time.Timer{}}
}

// Set replaces the key's timer. A zero time only cancels it.
func (t *timers[K]) Set(key K, due time.Time) {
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

// Len returns how many timers are pending.
func (t *timers[K]) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.pending)
}

// Close cancels every timer, and makes later calls of Set do nothing.
func (t *timers[K]) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for _, timer := range t.pending {
		timer.Stop()
	}
	clear(t.pending)
}
