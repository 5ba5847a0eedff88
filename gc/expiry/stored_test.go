package expiry

import (
	"testing"
	"time"
)

// This is on users' objects and must stay readable: add samples, and never change one.
const storedRecord = `{"job":"cleanup-preview-42-2f041108c397","jobUID":"j1","expiredAt":"2026-01-02T04:04:05.25Z","at":"2026-01-02T04:04:05.261Z","outcome":"failed","detail":"exit 1"}`

func TestAStoredLeaseKeepsItsEndAndItsCleanup(t *testing.T) {
	storedExpiry := time.Date(2026, 1, 2, 4, 4, 5, 250e6, time.UTC)
	l := Lease{Created: storedExpiry.Add(-2 * time.Hour), Seen: storedExpiry.Add(time.Minute)}
	l.Request, l.Marks = Prefix("sweepd.io").Read(map[string]string{
		"sweepd.io/ttl": "1h", "sweepd.io/lease-start": "2026-01-02T03:04:05.25Z", "sweepd.io/expire-at": "2026-01-02T04:04:05.25Z",
		"sweepd.io/on-delete-job": "scripts/run.sh", "sweepd.io/cleanup-job": storedRecord,
	})
	v := l.Judge(l.Seen, 0)
	if v.Phase != Expired || !v.ExpireAt.Equal(storedExpiry) || v.Marks != l.Marks {
		t.Errorf("the lease reads as %+v", v)
	}
}
