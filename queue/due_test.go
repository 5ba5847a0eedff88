package queue

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestABacklogDoesNotDelayWhatFallsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, done := time.Now(), make(chan time.Time, 1)
		dueAt := map[string]time.Time{"old": began.Add(-time.Hour), "new": began.Add(time.Minute)}
		due := NewDue(DueOptions[string]{
			Lanes: map[string]int{"on_time": 1, "backlog": 1},
			Plan: func(key string, now time.Time) Work {
				switch {
				case now.Before(dueAt[key]):
					return Work{Wake: dueAt[key]}
				case Overdue(dueAt[key], now):
					return Work{Lane: "backlog", Do: func(ctx context.Context) error { <-ctx.Done(); return nil }}
				}
				return Work{Lane: "on_time", Do: func(context.Context) error { done <- time.Now(); return nil }}
			},
		})
		go due.Run(t.Context())
		due.Schedule("old")
		due.Schedule("new")
		if at := <-done; !at.Equal(dueAt["new"]) || due.Timers() != 0 {
			t.Errorf("done after %s, with %d timers left", at.Sub(began), due.Timers())
		}
	})
}
