package telemetry

import (
	"sync"
	"time"
)

// Condition remembers a failure, and since when there has been one.
type Condition struct {
	mu    sync.Mutex
	err   error
	since time.Time
}

// Set records the latest result.
func (c *Condition) Set(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil && err != nil {
		c.since = time.Now()
	}
	c.err = err
}

// FailedFor returns the failure if it has lasted that long.
func (c *Condition) FailedFor(atLeast time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.since) < atLeast {
		return nil
	}
	return c.err
}
