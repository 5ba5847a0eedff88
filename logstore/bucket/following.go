package bucket

import (
	"context"
	"time"

	"github.com/sweepd/sweepd/logstore/filter"
)

// MembersAndNext is Members, and also returns the first member after the window, in each copy that starts with the same record.
// Only that one shows whether the window ends in a gap.
func (s *Store) MembersAndNext(ctx context.Context, q RunQuery, visit func(Stored)) (pod *PodEntry, next []Stored, err error) {
	var found following
	pod, err = s.members(ctx, q, visit, &found)
	if err != nil || found.unread.IsZero() || len(found.members) > 0 && found.members[0].First.Before(found.unread) {
		return pod, found.members, err
	}
	there := q
	there.Since, there.Until = found.unread, found.unread
	var first following
	_, err = s.members(ctx, there, func(m Stored) {
		if q.precedes(m.Attempt, m.First) {
			first.addMember(m)
		}
	}, &following{})
	if len(first.members) == 0 {
		return pod, found.members, err
	}
	return pod, first.members, err
}

// precedes reports whether the window ends before lines of one of its runs that start at that time.
func (q RunQuery) precedes(attempt int, first time.Time) bool {
	return attempt >= q.FirstRun && attempt <= q.LastRun && filter.Filter{Until: q.Until}.EndsBefore(first)
}

// following gathers what comes first after a window.
type following struct {
	// members are the earliest of those that were read.
	members []Stored
	// unread is the earliest start of a run in a catalog that has nothing of it in the window, or zero.
	unread time.Time
}

func (f *following) addMember(m Stored) {
	if len(f.members) == 0 || m.First.Before(f.members[0].First) {
		f.members = append(f.members[:0], m)
	} else if m.First.Equal(f.members[0].First) {
		f.members = append(f.members, m)
	}
}

func (f *following) addRuns(q RunQuery, runs []RunEntry) {
	for _, r := range runs {
		if r.Container == q.Container && r.Members > 0 && q.precedes(r.Attempt, r.First) {
			f.unread = earlier(f.unread, r.First)
		}
	}
}
