package queue

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyTheLastTimerOfAKeyFires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, fired := time.Now(), make(chan string, 10)
		timers := newTimers(func(key string) { fired <- key + " after " + time.Since(began).String() })
		timers.Set("moved", began.Add(time.Second))
		timers.Set("moved", began.Add(3*time.Second))
		timers.Set("cancelled", began.Add(time.Second))
		timers.Set("cancelled", time.Time{})
		timers.Set("closed", began.Add(time.Hour))

		time.Sleep(time.Minute)
		if got := timers.Len(); got != 1 {
			t.Errorf("%d timers are pending, want 1", got)
		}
		timers.Close()
		timers.Set("too late", time.Now())
		time.Sleep(2 * time.Hour)
		if got := <-fired; got != "moved after 3s" || len(fired) > 0 || timers.Len() > 0 {
			t.Errorf("%q and %d more fired, and %d are pending", got, len(fired), timers.Len())
		}
	})
}
