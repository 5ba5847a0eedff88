package expiry

import (
	"context"
	"time"
)

// lane is a queue with workers of its own, so that no backlog holds up what is due now.
type lane int

const (
	dueLane lane = iota
	overdueLane
	urgentWriteLane
	writeLane
	cleanupLane
	laneCount
	noLane = laneCount
)

var laneSpecs = [laneCount]struct {
	name    string
	workers int
}{
	dueLane:         {"expiry_due", 12},
	overdueLane:     {"expiry_overdue", 4},
	urgentWriteLane: {"expiry_urgent_leases", 4},
	writeLane:       {"expiry_leases", 2},
	cleanupLane:     {"expiry_cleanup", 8},
}

const (
	// overdueAfter is when a deletion is too late to be on time, and gives way to those that still can be.
	overdueAfter = 2 * time.Second
	// urgentWithin is how near its end a lease jumps the backlog of writes.
	urgentWithin = time.Minute
)

// route says which lane has work for a lease, and when to ask again; zero if only a change matters.
func route(l lease, v verdict, now time.Time) (lane, time.Time) {
	urgentAt := v.expireAt.Add(-urgentWithin)
	switch {
	case v.phase == expired && l.cleanup:
		return cleanupLane, time.Time{}
	case v.phase == expired && now.Sub(v.expireAt) > overdueAfter:
		return overdueLane, time.Time{}
	case v.phase == expired:
		return dueLane, time.Time{}
	case v.marks == l.marks:
		return noLane, v.next
	case v.phase != active && v.phase != expiring:
		return writeLane, v.next
	case !now.Before(urgentAt):
		return urgentWriteLane, v.next
	case urgentAt.Before(v.next):
		return writeLane, urgentAt
	}
	return writeLane, v.next
}

// tracking is what the controller remembers of an object besides its entry.
type tracking struct {
	phase phase
	// timer is not the queue's AddAfter, which would hold a deleted object's key for the rest of a year's lease.
	timer   *time.Timer
	cleanup *cleanupMemory
}

// schedule puts an object on its lane and sets its timer. It makes no call.
func (c *Controller) schedule(k key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, t := k.kind.Get(k.name), c.tracked[k]
	if e == nil || c.stopped {
		c.untrack(k)
		return
	}
	if t == nil {
		t = &tracking{}
		c.tracked[k] = t
	}
	now := time.Now()
	v := c.judge(e, now)
	l, wake := route(e.lease, v, now)

	dryWrite := c.options.Deleter.DryRun() && (l == writeLane || l == urgentWriteLane)
	if dryWrite && v.phase != t.phase {
		c.options.Log.Info("dry run: would write the lease", "kind", e.object.Kind, "name", e.object.String(), "status", v.marks.status)
	}
	if l != noLane && !dryWrite {
		c.lanes[l].Add(k)
	}
	c.options.Metrics.move(k.kind.name, t.phase, v.phase)
	if t.phase = v.phase; v.phase != expired {
		t.cleanup = nil
	}
	switch {
	case t.timer != nil && wake.IsZero():
		t.timer.Stop()
	case t.timer != nil:
		t.timer.Reset(wake.Sub(now))
	case !wake.IsZero():
		t.timer = time.AfterFunc(wake.Sub(now), func() { c.schedule(k) })
	}
}

// untrack needs c.mu.
func (c *Controller) untrack(k key) {
	if t := c.tracked[k]; t != nil {
		if t.timer != nil {
			t.timer.Stop()
		}
		c.options.Metrics.move(k.kind.name, t.phase, ended)
		delete(c.tracked, k)
	}
}

func (c *Controller) stopTracking() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	for k := range c.tracked {
		c.untrack(k)
	}
}

// handle judges afresh, since the key may have waited. Two lanes can hold one
// key at once; every write names the version that was judged, so only one wins.
func (c *Controller) handle(ctx context.Context, own lane, k key) error {
	e := k.kind.Get(k.name)
	if e == nil {
		return nil
	}
	now := time.Now()
	v := c.judge(e, now)
	switch l, _ := route(e.lease, v, now); {
	case l == noLane:
		return nil
	case l != own:
		c.schedule(k)
		return nil
	case l == cleanupLane && !c.options.Deleter.DryRun():
		return c.cleanUp(ctx, k)
	case v.phase == expired:
		return c.delete(ctx, k, e, v)
	}
	return c.writeLease(ctx, k, e, v)
}
