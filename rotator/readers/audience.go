package readers

import (
	"cmp"
	"time"

	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// An open counts as a reader's once it has lasted half the file's age, or these times. An expected one is believed sooner.
	expectedHold = 250 * time.Millisecond
	newcomerHold = 2 * time.Second

	// lateArrival is the delay from which a reader is taken to find new files by scanning.
	lateArrival = time.Second
	// scanInterval is the least that such a reader is assumed to take, and scanMemory how long that is believed.
	scanInterval = 10 * time.Second
	scanMemory   = 10 * time.Minute
	// kubeletPatience is how long the kubelet may take to rotate a file that has reached its limit.
	kubeletPatience = tracker.KubeletInterval + 2*time.Second
)

// audience is what is known of one container's readers. It has no effects, and gets its time from its caller.
type audience struct {
	steady   steadyCount
	progress progress
	// open is how many have the live file open, and own how many of those are `sweepd logs`.
	open, own int
	// fileSince is when the live file was first seen, and modified its time stamp at the last check.
	fileSince, modified time.Time

	// expected is how many readers the last file had. While fewer have come, awaitedSince says since when.
	expected     int
	awaitedSince time.Time
	// timesArrival is true if nothing but the reader's own habits can delay its arrival.
	timesArrival bool
	// scanDelay is how long a reader took to find a new file, if that was long, and scanSeen when.
	scanDelay time.Duration
	scanSeen  time.Time

	neededFrom time.Time
	// released is true if the last verdict found the readers ready.
	released bool
}

// sample is one check of the live file.
type sample struct {
	size      int64
	modified  time.Time
	open, own int
	read      bool
	now       time.Time
	// wait is how long one reader may hold rotation up.
	wait time.Duration
}

func (a *audience) observe(s sample) {
	a.modified = s.modified
	a.open, a.own = max(s.open-s.own, 0), s.own
	hold := newcomerHold
	if a.missing() > 0 {
		hold = expectedHold
	}
	a.steady.sample(a.open, min(hold, s.now.Sub(a.fileSince)/2), s.now)

	a.progress.sample(s.size, s.read, max(a.steady.count, a.expected)+a.own > 1, s.now)
	if a.open == 0 {
		a.progress.markRead(s.size)
	}
	if a.progress.isStalled(s.now) && s.now.Sub(a.progress.stalledSince) >= s.wait {
		a.progress.forgetStall()
	}

	switch {
	case a.awaitedSince.IsZero():
	case a.steady.count >= a.expected:
		a.noteArrival(s.now)
	case s.now.Sub(a.awaitedSince) >= s.wait:
		a.expected, a.awaitedSince = 0, time.Time{} // It is not coming back.
	}
	if a.missing() == 0 && !a.progress.isStalled(s.now) && !s.now.Before(a.progress.catchUpUntil) {
		a.neededFrom = time.Time{}
	}
}

func (a *audience) missing() int {
	if a.awaitedSince.IsZero() {
		return 0
	}
	return max(a.expected-a.steady.count, 0)
}

func (a *audience) noteArrival(now time.Time) {
	delay := a.steady.arrivedAt.Sub(a.awaitedSince)
	switch {
	case a.timesArrival && delay > lateArrival:
		a.scanDelay, a.scanSeen = max(delay, scanInterval), now
	case a.timesArrival:
		a.scanDelay = 0
	}
	if !a.neededFrom.IsZero() {
		a.progress.catchUp(max(delay, longLag), now) // It may still be reading the older files.
	}
	a.expected, a.awaitedSince, a.timesArrival = 0, time.Time{}, false
}

// departure describes how a file left the live name.
type departure struct {
	// gapless is true if this agent rotated it, and the name was never absent.
	gapless bool
	// exact is true if two opens of the new file cannot have been taken for one.
	exact bool
	now   time.Time
	wait  time.Duration
}

// leave moves on to a new live file, and reports whether the old one left before a reader came.
func (a *audience) leave(d departure) (unread bool) {
	unread = a.missing() > 0
	lag := a.progress.lag(d.now)
	stalled := a.progress.isStalled(d.now)
	behind := lag > briefLag && !a.progress.pollsSlowly || stalled || d.now.Before(a.progress.catchUpUntil)
	switch {
	case unread:
	case lag >= d.wait:
		a.expected, a.awaitedSince, behind = 0, time.Time{}, false // Such as a forgotten `kubectl logs -f | less`.
	default:
		a.expect(a.steady.count, d.now.Add(-lag))
		a.timesArrival = d.gapless && a.released
		if !d.exact && !stalled {
			a.expected = min(a.expected, 1)
		}
	}
	if unread || behind {
		a.neededFrom = cmp.Or(a.neededFrom, a.beforeLastWrite())
	}
	a.steady, a.fileSince, a.released = steadyCount{}, d.now, false
	a.progress.markRead(0)
	return unread
}

// beforeLastWrite returns a time that sets the live file apart from the older ones, by their time stamps.
func (a *audience) beforeLastWrite() time.Time { return a.modified.Add(-time.Nanosecond) }

func (a *audience) expect(readers int, since time.Time) {
	a.expected, a.awaitedSince = readers, since
	if readers == 0 {
		a.awaitedSince = time.Time{}
	}
}

// readers returns how many follow the log, whether or not they have the live file open yet.
func (a *audience) readers() int { return max(a.steady.count, a.expected) }

// Due describes a live file that has reached the size for a rotation.
type Due struct {
	Size int64
	// Rate is in bytes a second.
	Rate float64
	// KubeletMaxSize is the size at which the kubelet would take the file.
	KubeletMaxSize int64
}

// holds reports whether a due file should be left to grow.
func (a *audience) holds(due Due, wait time.Duration, now time.Time) bool {
	a.released = false
	switch lag := a.progress.lag(now); {
	case a.missing() > 0:
		return true
	case a.open == 0 || lag >= wait:
		return false
	case !a.progress.unreadSince.IsZero(), a.progress.isStalled(now), now.Before(a.progress.catchUpUntil):
		return true
	case a.leavesPaceToKubelet(due, now):
		return true
	}
	a.released = true
	return false
}

// leavesPaceToKubelet is true for a reader that takes longer to find a new file than the file takes to reach the
// kubelet's limit. The kubelet would then take the new file unread, so a rotation between its own costs a file.
func (a *audience) leavesPaceToKubelet(due Due, now time.Time) bool {
	var delay time.Duration
	if now.Sub(a.scanSeen) < scanMemory {
		delay = a.scanDelay
	}
	if a.progress.pollsSlowly {
		delay = max(delay, scanInterval)
	}
	fillsFirst := due.Rate*delay.Seconds() > float64(due.KubeletMaxSize)
	kubeletIsLate := float64(due.Size-due.KubeletMaxSize) > due.Rate*kubeletPatience.Seconds()
	return fillsFirst && !kubeletIsLate
}

func (a *audience) reading(wait time.Duration, now time.Time) retention.Reading {
	lag := a.progress.lag(now)
	late := a.missing() > 0 && now.Sub(a.awaitedSince) > lateArrival
	stalled := a.progress.isStalled(now) && now.Sub(a.progress.stalledSince) > slowPoll
	return retention.Reading{
		Readers: a.readers(), NeededFrom: a.neededFrom, Wait: wait,
		Lagging: late || stalled || lag > longLag && lag < wait,
	}
}

// isSettled reports whether nothing will change but by a write or an open.
func (a *audience) isSettled() bool {
	return a.awaitedSince.IsZero() && a.neededFrom.IsZero() && a.steady.risingSince.IsZero()
}
