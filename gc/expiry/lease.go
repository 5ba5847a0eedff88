package expiry

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sweepd/sweepd/internal/units"
)

// lease is all that decides when an object expires.
type lease struct {
	request
	marks marks
	// created is the API server's time, and seen is when the controller first saw this version of the object.
	created, seen time.Time
	// owned objects may have their annotations copied from the owner, as a Deployment's ReplicaSets do.
	owned bool
	keep  bool
}

type phase int

const (
	// ended: no lease is asked for.
	ended phase = iota
	invalid
	kept
	active
	expiring
	expired
)

// verdict is where a lease stands.
type verdict struct {
	phase           phase
	start, expireAt time.Time
	// marks are what the object should carry.
	marks marks
	// next is when time alone changes the verdict; zero if never.
	next time.Time
}

// judge decides on a lease. It says expired only once the start is written on
// the object, for until then nobody could have renewed it.
func (l lease) judge(now time.Time, warnBefore time.Duration) verdict {
	if l.ttl == nil && l.expires == nil {
		return verdict{phase: ended}
	}
	v, err := l.term()
	if err != nil {
		// The start and the cleanup Job outlive a typing mistake.
		status := "Invalid, so nothing is deleted: " + err.Error()
		return verdict{phase: invalid, marks: marks{start: l.marks.start, status: status, cleanupJob: l.marks.cleanupJob}}
	}
	v.marks.expireAt = formatTime(v.expireAt)
	over := !now.Before(v.expireAt)
	if over {
		v.marks.cleanupJob = l.marks.cleanupJob
	}
	switch warnAt := v.expireAt.Add(-warnBefore); {
	case l.keep:
		v.phase, v.marks.status = kept, "Kept: sweepd.io/keep is set"
	case over && v.marks.start == l.marks.start:
		v.phase, v.marks.status = expired, l.marks.status
	case warnBefore > 0 && !now.Before(warnAt):
		v.phase, v.marks.status, v.next = expiring, "Expiring soon: at "+v.marks.expireAt, v.expireAt
	default:
		v.phase, v.marks.status, v.next = active, "Active: expires at "+v.marks.expireAt, warnAt
	}
	if over {
		v.next = time.Time{}
	}
	return v
}

// term works out the start and the end.
func (l lease) term() (verdict, error) {
	switch {
	case l.ttl != nil && l.expires != nil:
		return verdict{}, errors.New("both ttl and expires are set: remove one")
	case l.expires != nil:
		// No start is written, so that a later change to ttl counts from that change.
		at, err := parseExpires(*l.expires)
		if err != nil {
			return verdict{}, fmt.Errorf("%s: %w", keyExpires, err)
		}
		return verdict{start: l.created, expireAt: at}, nil
	}
	ttl, err := units.ParseTTL(*l.ttl)
	if err != nil {
		return verdict{}, fmt.Errorf("%s: %w", keyTTL, err)
	}
	text := l.marks.start
	start, err := parseTime(text)
	// A start from before the object was made came with a copy or a restored backup, which must not vanish on arrival.
	if err != nil || start.Before(l.created) && !l.owned {
		if start = roundUp(l.seen); start.Before(l.created) {
			start = l.created
		}
		text = formatTime(start)
	}
	return verdict{start: start, expireAt: roundUp(start.Add(ttl.Std())), marks: marks{start: text}}, nil
}

// parseExpires reads an RFC 3339 time, or a date, which means its first moment in UTC.
func parseExpires(text string) (time.Time, error) {
	at, err := parseTime(text)
	if err != nil {
		at, err = time.Parse(time.DateOnly, strings.TrimSpace(text))
	}
	switch {
	case err != nil:
		return at, fmt.Errorf("%.64q is neither a date like 2031-12-24 nor a time with its zone like 2031-12-24T18:00:00Z", text)
	case at.Unix() <= 0:
		return at, fmt.Errorf("%.64q is a zero time, as from a template that lacks its value", text)
	}
	return roundUp(at), nil
}

// parseTime also takes the small letters and the space for T that RFC 3339 permits.
func parseTime(text string) (time.Time, error) {
	return time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1))
}

// Times are written to the millisecond: whole seconds would make a lease early, or up to a second late.
func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.999Z07:00") }

func roundUp(t time.Time) time.Time { return t.Add(time.Millisecond - 1).Truncate(time.Millisecond) }
