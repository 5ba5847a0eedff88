package rules

import (
	"testing"
	"time"
)

func TestOnlyAWatchedTimeCountsAsIdle(t *testing.T) {
	const day, month = 24 * time.Hour, 30 * 24 * time.Hour
	now := time.Date(2031, 5, 6, 12, 0, 0, 0, time.UTC)
	ago := func(days time.Duration) time.Time { return now.Add(-days * day) }
	// Objects carry this form, so it must stay readable.
	stored := parseStamp("2031-04-16T12:00:00Z/2031-05-06T00:00:00Z")
	for name, c := range map[string]struct {
		use           use
		stamp         stamp
		created, want time.Time
	}{
		"never watched before":      {created: ago(90), want: now},
		"a restart":                 {stamp: stored, created: ago(90), want: ago(20)},
		"a long outage":             {stamp: stamp{ago(20), ago(2)}, created: ago(90), want: now},
		"a copy of a stamp":         {stamp: stored, created: ago(1), want: ago(1)},
		"used since the stamp":      {use: use{last: ago(3)}, stamp: stored, created: ago(90), want: ago(3)},
		"a deploy has its own date": {use: use{last: ago(40), dated: true}, created: ago(90), want: ago(40)},
		"the newest workload went":  {use: use{last: ago(40), dated: true}, stamp: stored, created: ago(90), want: ago(20)},
	} {
		c.use.watchedSince = now
		if got := c.use.idleSince(c.stamp, c.created, month); !got.Equal(c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
