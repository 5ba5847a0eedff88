package expiry

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// settled returns a lease of two hours that began at ten, with its marks written.
func settled() Lease {
	l := Lease{Request: Request{TTL: new("2h")}, Created: noon.Add(-3 * time.Hour), Seen: noon.Add(-2 * time.Hour), Generation: 1}
	return written(l, l.Seen)
}

// written returns the lease after the controller has seen it and written its marks.
func written(l Lease, now time.Time) Lease {
	l.Seen = now
	l.Marks, l.Origin = l.Judge(now, time.Hour).Marks, Origin{}
	return l
}

func wantPhase(t *testing.T, when string, l Lease, now time.Time, want Phase) {
	t.Helper()
	l.Seen = now
	if v := l.Judge(now, time.Hour); v.Phase != want {
		t.Errorf("%s: phase %q, want %q, with %+v", when, v.Phase, want, v.Marks)
	}
}

func TestALeaseThatComesBackIsHeldUntilSomeoneActs(t *testing.T) {
	for _, origin := range []Origin{{StatusCopied: true}, {EndCopied: true}} {
		for _, now := range []time.Time{noon.Add(-time.Hour), noon.Add(time.Hour)} {
			l := settled()
			l.Origin = origin
			if l = written(l, now); l.Marks.ExpireAt != "" {
				t.Errorf("a held lease gives a time: %+v", l.Marks)
			}
			later := noon.AddDate(1, 0, 0)
			wantPhase(t, "a year on", l, later, Held)
			renewed, extended, confirmed := l, l, l
			renewed.Marks.Start, extended.TTL, confirmed.Marks.Held = "", new("9y"), ""
			wantPhase(t, "renewed", renewed, later, Active)
			wantPhase(t, "extended", extended, later, Active)
			wantPhase(t, "confirmed when it is over", confirmed, later, Expiring)
		}
	}
	edited := settled()
	edited.Marks.ExpireAt, edited.Origin.EndCopied = "2040-01-01T00:00:00Z", true
	wantPhase(t, "with expire-at edited", edited, noon.Add(-90*time.Minute), Active)
}

func TestALeaseThatIsOverWhenItAppearsGetsAGrace(t *testing.T) {
	shortened, dated, backdated := settled(), settled(), settled()
	shortened.TTL, backdated.Marks.Start = new("1m"), "2031-05-06T09:00:00Z"
	dated.TTL, dated.Expires = nil, new("2020-01-01")
	for name, l := range map[string]Lease{"shortened": shortened, "dated": dated, "backdated": backdated} {
		kept := l
		kept.KeptBecause = "keep"
		kept = written(kept, noon)
		kept.KeptBecause = ""
		wantPhase(t, name+" while it was kept", kept, noon.Add(24*time.Hour), Expiring)

		if v := written(l, noon).Judge(noon, 0); v.Phase != Expiring || !v.ExpireAt.Equal(noon.Add(time.Hour)) {
			t.Errorf("%s: %+v", name, v)
		}
		wantPhase(t, name+" and never written", l, noon.Add(24*time.Hour), Expiring)
		wantPhase(t, name+" within the grace", written(l, noon), noon.Add(time.Hour-1), Expiring)
		wantPhase(t, name+" after the grace", written(l, noon), noon.Add(time.Hour), Expired)
	}
	wantPhase(t, "after an outage", settled(), noon.Add(24*time.Hour), Expired)
}

func TestAChangeRenewsALeaseThatAsks(t *testing.T) {
	l := settled()
	l.Renew = new("yes")
	l = written(l, noon.Add(-time.Hour))
	wantPhase(t, "unchanged", l, noon, Expired)
	l.Generation++
	l = written(l, noon)
	wantPhase(t, "changed", l, noon.Add(2*time.Hour-1), Expiring)
	wantPhase(t, "a whole ttl after the change", l, noon.Add(2*time.Hour), Expired)
	l.Generation = 0
	wantPhase(t, "without a generation", l, noon, Invalid)
}

func TestOriginOf(t *testing.T) {
	entry := func(manager string, after time.Duration, names ...string) metav1.ManagedFieldsEntry {
		fields := &metav1.FieldsV1{}
		fields.SetRawString(`{"f:metadata":{"f:annotations":{"f:sweepd.io/` + strings.Join(names, `":{},"f:sweepd.io/`) + `":{}}}}`)
		return metav1.ManagedFieldsEntry{Manager: manager, Time: new(metav1.NewTime(noon.Add(after))), FieldsV1: fields}
	}
	type entries = []metav1.ManagedFieldsEntry
	marks := entry(fieldManager, 0, keyStatus, keyExpireAt)
	for name, c := range map[string]struct {
		kind, status string
		entries      entries
		want         Origin
	}{
		"untracked":            {},
		"created with it":      {entries: entries{entry("helm", 0, keyExpires), marks}, want: Origin{AtCreation: true}},
		"annotated at once":    {entries: entries{entry("helm", 0, "keep"), entry("kubectl", 0, keyExpires)}},
		"annotated later":      {entries: entries{entry("kubectl", time.Second, keyTTL), marks}},
		"applied as it was":    {status: "Active: x", entries: entries{entry("kubectl", time.Hour, keyTTL, keyStatus), marks}},
		"rolled back":          {status: "Active: x", entries: entries{entry("kubectl", time.Hour, keyTTL, keyStatus)}, want: Origin{StatusCopied: true}},
		"another controller's": {status: "Lease active", entries: entries{entry("other", time.Hour, keyTTL, keyStatus)}},
		"a Deployment's":       {kind: "ReplicaSet", entries: entries{entry("kube-controller-manager", time.Hour, keyTTL)}, want: Origin{Inherited: true}},
		"a template's":         {kind: "Job", entries: entries{entry("kube-controller-manager", time.Hour, keyTTL)}},
	} {
		meta := &metav1.ObjectMeta{
			CreationTimestamp: metav1.NewTime(noon), ManagedFields: c.entries, Annotations: map[string]string{"sweepd.io/lease-status": c.status},
		}
		if got := Prefix("sweepd.io").OriginOf(c.kind, meta); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestExpiresTakesTimesAsPeopleWriteThem(t *testing.T) {
	for _, text := range []string{
		"2031-05-06T12:00Z", "2031-05-06T13:00+0100", "2031-05-06T13:00:00+0100", "2031-05-06 13:00+01:00",
		"2031-05-06T07:00:00.000-05", "2031-05-06 13:00:00 +0100", "2031-05-06 12:00 utc",
	} {
		if got, err := parseExpires(text); err != nil || !got.Equal(noon) {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"2031-05-06T12:00", "2031-05-06 12:00 CST", "06/05/2031"} {
		if got, err := parseExpires(text); err == nil {
			t.Errorf("%s was read as %s", text, got)
		}
	}
}
