package server

import (
	"context"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/filter"
)

// copyLookBack is how far before the window a member is looked for, if the node has a saved copy from before it.
const copyLookBack = time.Hour

func (j *joinedRead) runQuery() bucket.RunQuery {
	r := j.request
	id := bucket.PodID{Namespace: r.Namespace, Name: r.Pod, UID: r.UID, Node: r.Node}
	return bucket.RunQuery{PodID: id, Container: r.Container, FirstRun: r.FirstRun, LastRun: r.LastRun, Since: r.Since, Until: r.Until}
}

// listWindow gives the page the members in the window, and those on either side, which show whether it starts or ends in a gap.
func (j *joinedRead) listWindow(ctx context.Context) (*bucket.PodEntry, error) {
	r, q := j.request, j.runQuery()
	q.Since = j.lookBackTo()
	var previous *bucket.Stored
	entry, next, err := j.storage.MembersAndNext(ctx, q, func(m bucket.Stored) {
		if !m.Last.Add(filter.Slack).Before(r.Since) {
			j.page.add(m)
		} else if previous == nil || (position{m.Attempt, m.End()}).compare(position{previous.Attempt, previous.End()}) > 0 {
			previous = new(m)
		}
	})
	endsItsRun := func(run bucket.RunEntry) bool {
		return run.Container == r.Container && run.Attempt == previous.Attempt && run.Ended && !run.Last.After(previous.Last)
	}
	if previous != nil && !slices.ContainsFunc(entry.Runs, endsItsRun) {
		j.page.add(*previous)
	}
	for _, m := range next {
		if started := entry.Record().Container(r.Container).Run(m.Attempt).Started; !r.EndsBefore(started) {
			j.page.add(m)
		}
	}
	return entry, err
}

// lookBackTo returns from when on to list. The member before the window costs more catalogs, and matters only beside a copy.
func (j *joinedRead) lookBackTo() time.Time {
	since, ttl := j.request.Since, j.storage.settings.TTL.Std()
	if ttl > 0 && time.Since(since) > ttl {
		return time.Time{} // Only holds are left of that time, and what followed them may have expired.
	}
	isEarlierCopy := func(s logapi.Stretch) bool { return s.LastFile != 0 && time.Unix(0, s.Start).Before(since) }
	if slices.ContainsFunc(j.onNode.List, isEarlierCopy) {
		return since.Add(-copyLookBack)
	}
	return since
}
