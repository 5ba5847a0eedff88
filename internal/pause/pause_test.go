package pause

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPauseLastsUntilItsEndOrTheContexts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		for _, want := range []struct {
			length, took time.Duration
			goesOn       bool
		}{
			{time.Minute, time.Minute, true},
			{-time.Minute, 0, true},
			{time.Minute, 30 * time.Second, false},
			{0, 0, false},
		} {
			start := time.Now()
			if goesOn := For(ctx, want.length); goesOn != want.goesOn || time.Since(start) != want.took {
				t.Errorf("For(%s) = %v after %s, want %v after %s", want.length, goesOn, time.Since(start), want.goesOn, want.took)
			}
		}
	})
}
