package expiry

import (
	"flag"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// Driven only by its own timers, any lease settles after each write, and ends within 2 ms after its time.
func TestALeaseEndsOnTimeAndNeverEarly(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		span := func(name string, low, high time.Duration) time.Duration {
			return time.Duration(rapid.Int64Range(int64(low), int64(high)).Draw(t, name))
		}
		ttl, warnBefore := time.Second+span("ttl", 0, 1000*time.Hour), span("warnBefore", 0, 2*time.Hour)
		now := noon.Add(span("seen", 0, time.Second))
		l, due := Lease{Request: Request{TTL: new(ttl.String())}, Created: noon, Seen: now}, now.Add(ttl)
		for range 6 {
			v := l.Judge(now, warnBefore)
			switch lane, wake := route(l, v, now); {
			case lane == dueLane:
				if late := now.Sub(due); late < 0 || late > 2*time.Millisecond {
					t.Fatalf("deleted %s late", late)
				}
				return
			case lane != noLane:
				l.Marks, l.Seen = v.Marks, now
			case !wake.After(now):
				t.Fatalf("at %s the timer is set for %s", now, wake)
			default:
				now = wake
			}
		}
		t.Fatalf("never settled: %+v", l.Marks)
	})
}

func TestRoute(t *testing.T) {
	for name, c := range map[string]struct {
		ttl, start string
		cleanup    bool
		age        time.Duration
		lane       string
		wake       time.Time
	}{
		"a long lease can wait, for a while": {ttl: "1h", lane: writeLane, wake: noon.Add(59 * time.Minute)},
		"a short one cannot":                 {ttl: "30s", lane: urgentWriteLane, wake: noon.Add(30 * time.Second)},
		"an unwritten one deletes nothing":   {ttl: "30s", age: time.Minute, lane: urgentWriteLane},
		"an invalid one needs no timer":      {ttl: "1M", lane: writeLane},
		"due":                                {ttl: "1h", start: "2031-05-06T11:00:00Z", lane: dueLane},
		"overdue":                            {ttl: "1h", start: "2031-05-06T11:00:00Z", age: time.Minute, lane: overdueLane},
		"with a Job":                         {ttl: "1h", start: "2031-05-06T11:00:00Z", cleanup: true, lane: cleanupLane},
	} {
		l, now := Lease{Request: Request{TTL: &c.ttl, Cleanup: c.cleanup}, Marks: Marks{Start: c.start}, Seen: noon.Add(-time.Microsecond)}, noon.Add(c.age)
		if lane, wake := route(l, l.Judge(now, 0), now); lane != c.lane || !wake.Equal(c.wake) {
			t.Errorf("%s: lane %q, again at %s", name, lane, wake)
		}
	}
}
