package server

import (
	"context"
	"fmt"

	"github.com/sweepd/sweepd/logstore/history"
)

// maxRest is how many members past the window are read for the rest of a line.
const maxRest = pageMembers

// restOf returns a history.Stretch's More, which adds to the fetcher's parts.
func (j *joinedRead) restOf(f *fetcher, warn func(string)) func() []history.Segment {
	planned := len(f.parts)
	return func() (more []history.Segment) {
		if len(f.parts)-planned >= maxRest {
			warn(fmt.Sprintf("a line is cut, since it does not end within %d members after the window", maxRest))
			return nil
		}
		parts, err := j.partsAfter(f.ctx, f.parts[len(f.parts)-1])
		if err != nil {
			warn(fmt.Sprintf("the rest of a line may be missing: the bucket: %v", err))
			return nil
		}
		delete(f.mayMatch, len(f.parts)/filterBatch) // That batch grows.
		for _, p := range parts {
			more = append(more, segment{f, len(f.parts)})
			f.parts = append(f.parts, p)
		}
		return more
	}
}

// partsAfter returns some of the parts past the window that follow one without a gap. Each call looks twice as far as the last.
func (j *joinedRead) partsAfter(ctx context.Context, last part) ([]part, error) {
	q := j.runQuery()
	q.FirstRun, q.LastRun = last.Attempt, last.Attempt
	q.Since, q.Until = last.Last, last.Last.Add(max(last.Last.Sub(q.Until), 0))
	end := position{last.Attempt, last.End()}
	found := j.storage.newPage(end, end, -1, j.request.Filter)
	defer found.release()
	_, next, err := j.storage.MembersAndNext(ctx, q, found.add)
	for _, m := range next {
		found.add(m)
	}
	steps, _ := planSteps(j.request.Filter, end, nil, found.members)
	if err != nil || len(steps) == 0 {
		return nil, err
	}
	parts := steps[0].parts
	for i, p := range parts {
		// A part with lines of the window has come since the plan was made, and the node gives those.
		if !p.continues || !j.request.EndsBefore(p.First) && !last.Last.After(j.request.Until) {
			return parts[:i], nil
		}
	}
	return parts, nil
}
