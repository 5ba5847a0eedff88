package expiry

import (
	"time"

	"github.com/sweepd/sweepd/queue"
)

// Each lane has workers of its own, so that no backlog holds up what is due now.
const (
	noLane          = ""
	dueLane         = "expiry_due"
	overdueLane     = "expiry_overdue"
	urgentWriteLane = "expiry_urgent_leases"
	writeLane       = "expiry_leases"
	cleanupLane     = "expiry_cleanup"
)

var laneWorkers = map[string]int{dueLane: 12, overdueLane: 4, urgentWriteLane: 4, writeLane: 2, cleanupLane: 8}

// urgentWithin is how near its end a lease jumps the backlog of writes.
const urgentWithin = time.Minute

// route says which lane has work for a lease, and when to ask again; zero if only a change matters.
func route(l Lease, v Verdict, now time.Time) (lane string, wake time.Time) {
	urgentAt := v.ExpireAt.Add(-urgentWithin)
	switch {
	case v.Phase == Expired && l.Cleanup:
		return cleanupLane, time.Time{}
	case v.Phase == Expired && queue.Overdue(v.ExpireAt, now):
		return overdueLane, time.Time{}
	case v.Phase == Expired:
		return dueLane, time.Time{}
	case v.Marks == l.Marks:
		return noLane, v.Next
	case v.Phase != Active && v.Phase != Expiring:
		return writeLane, v.Next
	case !now.Before(urgentAt):
		return urgentWriteLane, v.Next
	case urgentAt.Before(v.Next):
		return writeLane, urgentAt
	}
	return writeLane, v.Next
}
