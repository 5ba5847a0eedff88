// Package pause owns the wait that a shutdown cuts short.
package pause

import (
	"context"
	"time"
)

// For waits for length, and reports false if ctx has ended.
func For(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err() == nil
}
