package expiry

import (
	"flag"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var noon = time.Date(2031, 5, 6, 12, 0, 0, 0, time.UTC)

func TestJudge(t *testing.T) {
	const ten, eleven = "2031-05-06T10:00:00Z", "2031-05-06T11:00:00Z"
	ttl := func(text, start string) lease {
		return lease{request: request{ttl: &text}, marks: marks{start: start}}
	}
	expires := func(text string) lease { return lease{request: request{expires: &text}, marks: marks{start: ten}} }
	with := func(l lease, change func(*lease)) lease { change(&l); return l }

	for name, c := range map[string]struct {
		lease                   lease
		phase                   phase
		start, expireAt, status string
	}{
		"a new lease starts when seen":      {ttl("2h", ""), active, "2031-05-06T12:00:00Z", "2031-05-06T14:00:00Z", "Active"},
		"a changed ttl keeps the start":     {ttl("5h", ten), active, ten, "2031-05-06T15:00:00Z", "Active"},
		"a start that is no time renews":    {ttl("2h", "now"), active, "2031-05-06T12:00:00Z", "2031-05-06T14:00:00Z", "Active"},
		"a start keeps its spelling":        {ttl("5h", "2031-05-06t13:00:00+02:00"), active, "2031-05-06t13:00:00+02:00", "2031-05-06T16:00:00Z", "Active"},
		"the warning is due":                {ttl("2h", eleven), expiring, eleven, "2031-05-06T13:00:00Z", "Expiring soon"},
		"a millisecond is left":             {ttl("1h0.001s", eleven), expiring, eleven, "2031-05-06T12:00:00.001Z", "Expiring soon"},
		"the time is up":                    {ttl("1h", eleven), expired, eleven, "2031-05-06T12:00:00Z", ""},
		"a restored copy gets a new lease":  {ttl("2h", "2030-01-01T00:00:00Z"), active, "2031-05-06T12:00:00Z", "2031-05-06T14:00:00Z", "Active"},
		"an owner's start is not fought":    {with(ttl("1d", "2031-05-06T00:00:00Z"), func(l *lease) { l.owned = true }), active, "2031-05-06T00:00:00Z", "2031-05-07T00:00:00Z", "Active"},
		"keep wins":                         {with(ttl("1h", ten), func(l *lease) { l.keep = true }), kept, ten, eleven, "Kept"},
		"no ttl clears the marks":           {lease{marks: marks{ten, eleven, "Active", "{}"}}, ended, "", "", ""},
		"a mistake keeps the start":         {ttl("1M", ten), invalid, ten, "", "minutes or months"},
		"an empty ttl is a mistake":         {ttl("", ""), invalid, "", "", "not a duration"},
		"both are one too many":             {with(ttl("1h", ten), func(l *lease) { l.expires = new(ten) }), invalid, ten, "", "both"},
		"a date begins at midnight in UTC":  {expires(" 2031-05-08 "), active, "", "2031-05-08T00:00:00Z", "Active"},
		"a time has a zone":                 {expires("2031-05-06 20:00:00+02:00"), active, "", "2031-05-06T18:00:00Z", "Active"},
		"a time without one is ambiguous":   {expires("2031-05-06T10:00:00"), invalid, ten, "", "zone"},
		"a day that does not exist":         {expires("2031-02-30"), invalid, ten, "", "neither a date"},
		"an unset time deletes nothing":     {expires("0001-01-01T00:00:00Z"), invalid, ten, "", "zero"},
		"nor does the epoch":                {expires("1970-01-01"), invalid, ten, "", "zero"},
		"a duration is no time":             {expires("2h"), invalid, ten, "", "neither a date"},
		"a time long past is over":          {lease{request: request{expires: new("2020-01-01")}}, expired, "", "2020-01-01T00:00:00Z", ""},
		"a time beyond a Duration is ahead": {expires("9999-12-31"), active, "", "9999-12-31T00:00:00Z", "Active"},
	} {
		c.lease.created, c.lease.seen = noon.Add(-3*time.Hour), noon
		v := c.lease.judge(noon, time.Hour)
		if v.phase != c.phase || v.marks.start != c.start || v.marks.expireAt != c.expireAt || !strings.Contains(v.marks.status, c.status) {
			t.Errorf("%s: phase %d with %+v", name, v.phase, v.marks)
		}
	}
}

func TestRenewalClearsTheRecordOfTheJob(t *testing.T) {
	l := lease{request: request{ttl: new("1h")}, marks: marks{start: "2031-05-06T10:00:00Z", cleanupJob: "{}"}, seen: noon}
	if v := l.judge(noon, 0); v.marks.cleanupJob == "" {
		t.Error("an expired lease lost its record")
	}
	l.marks.start = ""
	if v := l.judge(noon, 0); v.phase != active || v.marks.cleanupJob != "" {
		t.Errorf("a renewed lease: phase %d with %+v", v.phase, v.marks)
	}
}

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
		l, due := lease{request: request{ttl: new(ttl.String())}, created: noon, seen: now}, now.Add(ttl)
		for range 6 {
			v := l.judge(now, warnBefore)
			switch lane, wake := route(l, v, now); {
			case lane == dueLane:
				if late := now.Sub(due); late < 0 || late > 2*time.Millisecond {
					t.Fatalf("deleted %s late", late)
				}
				return
			case lane != noLane:
				l.marks, l.seen = v.marks, now
			case !wake.After(now):
				t.Fatalf("at %s the timer is set for %s", now, wake)
			default:
				now = wake
			}
		}
		t.Fatalf("never settled: %+v", l.marks)
	})
}

func TestRoute(t *testing.T) {
	for name, c := range map[string]struct {
		ttl, start string
		cleanup    bool
		age        time.Duration
		lane       lane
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
		l, now := lease{request: request{ttl: &c.ttl, cleanup: c.cleanup}, marks: marks{start: c.start}, seen: noon}, noon.Add(c.age)
		if lane, wake := route(l, l.judge(now, 0), now); lane != c.lane || !wake.Equal(c.wake) {
			t.Errorf("%s: lane %d, again at %s", name, lane, wake)
		}
	}
}

func TestAClockBehindTheAPIServerSettles(t *testing.T) {
	l := lease{request: request{ttl: new("1h")}, created: noon.Add(time.Minute), seen: noon}
	l.marks = l.judge(noon, 0).marks
	l.seen = noon.Add(time.Second)
	if v := l.judge(l.seen, 0); v.marks != l.marks || !v.start.Equal(l.created) {
		t.Errorf("wrote %+v, then %+v", l.marks, v.marks)
	}
}
