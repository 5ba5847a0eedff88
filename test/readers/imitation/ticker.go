package main

import "time"

// ticker keeps to its rhythm as a timerfd does: ticks that a pause missed come as one.
type ticker struct {
	period time.Duration
	next   time.Time
}

// due reports a tick. The first call has one.
func (t *ticker) due(now time.Time) bool {
	if t.next.IsZero() {
		t.next = now
	}
	if now.Before(t.next) {
		return false
	}
	t.next = t.next.Add((now.Sub(t.next)/t.period + 1) * t.period)
	return true
}
