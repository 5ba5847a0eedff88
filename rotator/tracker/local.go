package tracker

import "sync"

// Local holds one part's private data for each container. Its zero value is empty.
type Local[T any] struct {
	mu     sync.Mutex
	values map[*Container]*T
}

// Of returns the container's value, which starts as zero. For one that is gone, it is not kept.
func (l *Local[T]) Of(c *Container) *T {
	l.mu.Lock()
	defer l.mu.Unlock()
	value := l.values[c]
	if value != nil {
		return value
	}
	value = new(T)
	if c.State().Phase == Gone {
		return value
	}
	if l.values == nil {
		l.values = map[*Container]*T{}
	}
	l.values[c] = value
	return value
}

// Forget drops the value of a container that is gone.
func (l *Local[T]) Forget(c *Container) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.values, c)
}
