package expiry

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
)

// fieldManager is the name under which the controller writes.
const fieldManager = "sweepd-controller"

// minGrace is the least time that a lease gets if it is already over when it appears.
const minGrace = 10 * time.Minute

const (
	statusActive   = "Active: "
	statusExpiring = "Expiring soon: "
	statusExpired  = "Expired: "
	statusKept     = "Kept: "
	statusHeld     = "Held: this lease is a copy, as a rollback brings back, so nothing is deleted. " +
		"To go on with it, remove the annotation " + keyHeld + ", or renew or change the lease"
)

// Lease is all that decides when an object expires. Its methods make no calls.
type Lease struct {
	Request
	Marks  Marks
	Origin Origin
	// Created is the API server's time, and Seen is when the controller first saw this version of the object.
	Created, Seen time.Time
	Generation    int64
	// Owned objects go with their owner, and may have their annotations copied from it.
	Owned bool
	// KeptBecause says what protects the object, if anything does.
	KeptBecause string
}

// Phase is also the label of a metric.
type Phase string

// The phases of a lease.
const (
	// Ended means that no lease is asked for.
	Ended     Phase = ""
	Invalid   Phase = "invalid"
	Kept      Phase = "kept"
	Held      Phase = "held"
	Inherited Phase = "inherited"
	Active    Phase = "active"
	Expiring  Phase = "expiring"
	Expired   Phase = "expired"
)

// Verdict is where a lease stands.
type Verdict struct {
	Phase           Phase
	Start, ExpireAt time.Time
	// Marks are what the object should carry.
	Marks Marks
	// Next is when time alone changes the verdict; zero if never.
	Next time.Time
}

// Judge decides on a lease. It says expired only once the start, and any grace, is written
// on the object, for until then nobody could have renewed it.
func (l Lease) Judge(now time.Time, warnBefore time.Duration) Verdict {
	switch {
	case !l.Asked():
		return Verdict{Phase: Ended}
	case l.Origin.Inherited:
		return Verdict{Phase: Inherited, Marks: l.Marks} // The owner's controller would undo any write.
	}
	v, err := l.term()
	if err != nil {
		// The other marks outlive a typing mistake.
		marks := l.Marks
		marks.ExpireAt, marks.Generation, marks.Status = "", "", "Invalid, so nothing is deleted: "+err.Error()
		return Verdict{Phase: Invalid, Marks: marks}
	}
	asked := formatTime(v.ExpireAt)
	if l.Marks.Held == asked || l.isCopy(asked) {
		return Verdict{Phase: Held, Marks: Marks{Start: v.Marks.Start, Status: statusHeld, Held: asked}}
	}
	if until, hasGrace := l.graceFor(asked); hasGrace {
		v.ExpireAt, v.Marks.Grace = until, l.Marks.Grace
	} else if l.needsGrace(v.ExpireAt) && l.KeptBecause != "" {
		// No end is written, so the grace starts when the protection ends.
		v.Phase, v.Marks.Status = Kept, statusKept+l.KeptBecause
		return v
	} else if l.needsGrace(v.ExpireAt) {
		v.ExpireAt = roundUp(now.Add(max(warnBefore, minGrace)))
		v.Marks.Grace = asked + "/" + formatTime(v.ExpireAt)
	}
	return l.withPhase(v, now, warnBefore)
}

// withPhase completes a verdict that has its end.
func (l Lease) withPhase(v Verdict, now time.Time, warnBefore time.Duration) Verdict {
	v.Marks.ExpireAt = formatTime(v.ExpireAt)
	over := !now.Before(v.ExpireAt)
	if over {
		v.Marks.CleanupJob = l.Marks.CleanupJob
	}
	end := v.Marks.ExpireAt + l.caveat()
	switch warnAt := v.ExpireAt.Add(-warnBefore); {
	case l.KeptBecause != "":
		v.Phase, v.Marks.Status = Kept, statusKept+l.KeptBecause
	case over && v.Marks.Start == l.Marks.Start:
		v.Phase, v.Marks.Status = Expired, l.Marks.Status
	case v.Marks.Grace != "":
		v.Phase, v.Next = Expiring, v.ExpireAt
		v.Marks.Status = statusExpiring + "at " + end + ". This is a grace, since the lease was already over when it appeared"
	case warnBefore > 0 && !now.Before(warnAt):
		v.Phase, v.Marks.Status, v.Next = Expiring, statusExpiring+"at "+end, v.ExpireAt
	default:
		v.Phase, v.Marks.Status, v.Next = Active, statusActive+"expires at "+end, warnAt
	}
	if over {
		v.Next = time.Time{}
	}
	return v
}

// caveat names what else may delete the object. It also makes a dependent's status differ
// from its owner's, so that a copy of the owner's always shows as a change.
func (l Lease) caveat() string {
	switch {
	case l.Origin.JobTTL:
		return ", or earlier by its ttlSecondsAfterFinished"
	case l.Owned:
		return ", or earlier by its owner"
	}
	return ""
}

// isCopy reports whether the lease came back from an earlier state. An edit of expire-at alone is no such thing.
func (l Lease) isCopy(asked string) bool {
	if start, err := parseTime(l.Marks.Start); l.TTL != nil && err == nil && l.isFromAnotherObject(start) {
		return false // It starts afresh.
	}
	return l.Origin.StatusCopied || l.Origin.EndCopied && l.Marks.ExpireAt == asked
}

// isFromAnotherObject is for a start that came with a copy or a restored backup, which must not vanish on arrival.
func (l Lease) isFromAnotherObject(start time.Time) bool { return start.Before(l.Created) && !l.Owned }

// needsGrace reports whether a lease was over when it appeared on an object that already existed.
func (l Lease) needsGrace(end time.Time) bool {
	announced := l.Marks.ExpireAt == formatTime(end) || l.Marks.CleanupJob != ""
	bornExpired := l.Origin.AtCreation && l.Expires != nil
	return !end.After(l.Seen) && !announced && !bornExpired
}

// graceFor returns the end of the grace that the object has for the end that its lease asks for.
func (l Lease) graceFor(asked string) (time.Time, bool) {
	text, found := strings.CutPrefix(l.Marks.Grace, asked+"/")
	if !found {
		return time.Time{}, false
	}
	until, err := parseTime(text)
	return until, err == nil
}

// term works out the start and the end that the lease asks for.
func (l Lease) term() (Verdict, error) {
	renews, err := l.renewsOnChange()
	switch {
	case err != nil:
		return Verdict{}, fmt.Errorf("%s: %w", keyRenew, err)
	case l.TTL != nil && l.Expires != nil:
		return Verdict{}, errors.New("both ttl and expires are set: remove one")
	case l.Expires != nil:
		// No start is written, so that a later change to ttl counts from that change.
		at, err := parseExpires(*l.Expires)
		if err != nil {
			return Verdict{}, fmt.Errorf("%s: %w", keyExpires, err)
		}
		return Verdict{Start: l.Created, ExpireAt: at}, nil
	}
	ttl, err := units.ParseTTL(*l.TTL)
	if err != nil {
		return Verdict{}, fmt.Errorf("%s: %w", keyTTL, err)
	}
	marks, changed := Marks{Start: l.Marks.Start}, false
	if renews {
		marks.Generation = strconv.FormatInt(l.Generation, 10)
		changed = l.Marks.Generation != "" && l.Marks.Generation != marks.Generation
	}
	start, err := parseTime(marks.Start)
	if err != nil || changed || l.isFromAnotherObject(start) {
		if start = roundUp(l.Seen); start.Before(l.Created) {
			start = l.Created
		}
		marks.Start = formatTime(start)
	}
	return Verdict{Start: start, ExpireAt: roundUp(start.Add(ttl.Std())), Marks: marks}, nil
}

func (l Lease) renewsOnChange() (bool, error) {
	if l.Renew == nil {
		return false, nil
	}
	renews, err := units.ParseSwitch(*l.Renew)
	switch {
	case !renews:
		return false, err
	case l.TTL == nil:
		return false, errors.New("it needs a ttl")
	case l.Generation == 0:
		return false, errors.New("this kind has no metadata.generation, so a change of it cannot be seen")
	}
	return true, nil
}
