package expiry

import (
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2031, 5, 6, 12, 0, 0, 0, time.UTC)

func TestJudge(t *testing.T) {
	const ten, eleven = "2031-05-06T10:00:00Z", "2031-05-06T11:00:00Z"
	ttl := func(text, start string) Lease {
		return Lease{Request: Request{TTL: &text}, Marks: Marks{Start: start}}
	}
	expires := func(text string) Lease { return Lease{Request: Request{Expires: &text}, Marks: Marks{Start: ten}} }
	with := func(l Lease, change func(*Lease)) Lease { change(&l); return l }

	for name, c := range map[string]struct {
		lease                   Lease
		phase                   Phase
		start, expireAt, status string
	}{
		"a new lease starts when seen":      {ttl("2h", ""), Active, "2031-05-06T12:00:00Z", "2031-05-06T14:00:00Z", "Active"},
		"a changed ttl keeps the start":     {ttl("5h", ten), Active, ten, "2031-05-06T15:00:00Z", "Active"},
		"a start that is no time renews":    {ttl("2h", "now"), Active, "2031-05-06T12:00:00Z", "2031-05-06T14:00:00Z", "Active"},
		"a start keeps its spelling":        {ttl("5h", "2031-05-06t13:00:00+02:00"), Active, "2031-05-06t13:00:00+02:00", "2031-05-06T16:00:00Z", "Active"},
		"the warning is due":                {ttl("2h", eleven), Expiring, eleven, "2031-05-06T13:00:00Z", "Expiring soon"},
		"a millisecond is left":             {ttl("1h0.001s", eleven), Expiring, eleven, "2031-05-06T12:00:00.001Z", "Expiring soon"},
		"the time is up":                    {with(ttl("1h", eleven), func(l *Lease) { l.Marks.ExpireAt = "2031-05-06T12:00:00Z" }), Expired, eleven, "2031-05-06T12:00:00Z", ""},
		"a restored copy gets a new lease":  {ttl("2h", "2030-01-01T00:00:00Z"), Active, "2031-05-06T12:00:00Z", "2031-05-06T14:00:00Z", "Active"},
		"an owner's start is not fought":    {with(ttl("1d", "2031-05-06T00:00:00Z"), func(l *Lease) { l.Owned = true }), Active, "2031-05-06T00:00:00Z", "2031-05-07T00:00:00Z", "Active"},
		"keep wins":                         {with(ttl("1h", ten), func(l *Lease) { l.KeptBecause, l.Marks.ExpireAt = "keep", eleven }), Kept, ten, eleven, "Kept"},
		"no ttl clears the marks":           {Lease{Marks: Marks{Start: ten, ExpireAt: eleven, Status: "Active", CleanupJob: "{}"}}, Ended, "", "", ""},
		"a mistake keeps the start":         {ttl("1M", ten), Invalid, ten, "", "minutes or months"},
		"an empty ttl is a mistake":         {ttl("", ""), Invalid, "", "", "not a duration"},
		"both are one too many":             {with(ttl("1h", ten), func(l *Lease) { l.Expires = new(ten) }), Invalid, ten, "", "both"},
		"a date begins at midnight in UTC":  {expires(" 2031-05-08 "), Active, "", "2031-05-08T00:00:00Z", "Active"},
		"a time has a zone":                 {expires("2031-05-06 20:00:00+02:00"), Active, "", "2031-05-06T18:00:00Z", "Active"},
		"a time without one is ambiguous":   {expires("2031-05-06T10:00:00"), Invalid, ten, "", "zone"},
		"a day that does not exist":         {expires("2031-02-30"), Invalid, ten, "", "neither a date"},
		"an unset time deletes nothing":     {expires("0001-01-01T00:00:00Z"), Invalid, ten, "", "zero"},
		"nor does the epoch":                {expires("1970-01-01"), Invalid, ten, "", "zero"},
		"a duration is no time":             {expires("2h"), Invalid, ten, "", "neither a date"},
		"a time long past is over":          {Lease{Request: Request{Expires: new("2020-01-01")}, Origin: Origin{AtCreation: true}}, Expired, "", "2020-01-01T00:00:00Z", ""},
		"a time beyond a Duration is ahead": {expires("9999-12-31"), Active, "", "9999-12-31T00:00:00Z", "Active"},
	} {
		c.lease.Created, c.lease.Seen = noon.Add(-3*time.Hour), noon
		v := c.lease.Judge(noon, time.Hour)
		if v.Phase != c.phase || v.Marks.Start != c.start || v.Marks.ExpireAt != c.expireAt || !strings.Contains(v.Marks.Status, c.status) {
			t.Errorf("%s: phase %q with %+v", name, v.Phase, v.Marks)
		}
	}
}

func TestRenewalClearsTheRecordOfTheJob(t *testing.T) {
	l := Lease{Request: Request{TTL: new("1h")}, Marks: Marks{Start: "2031-05-06T10:00:00Z", CleanupJob: "{}"}, Seen: noon}
	if v := l.Judge(noon, 0); v.Marks.CleanupJob == "" {
		t.Error("an expired lease lost its record")
	}
	l.Marks.Start = ""
	if v := l.Judge(noon, 0); v.Phase != Active || v.Marks.CleanupJob != "" {
		t.Errorf("a renewed lease: phase %q with %+v", v.Phase, v.Marks)
	}
}

func TestAClockBehindTheAPIServerSettles(t *testing.T) {
	l := Lease{Request: Request{TTL: new("1h")}, Created: noon.Add(time.Minute), Seen: noon}
	l.Marks = l.Judge(noon, 0).Marks
	l.Seen = noon.Add(time.Second)
	if v := l.Judge(l.Seen, 0); v.Marks != l.Marks || !v.Start.Equal(l.Created) {
		t.Errorf("wrote %+v, then %+v", l.Marks, v.Marks)
	}
}
