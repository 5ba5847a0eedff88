package server

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/bucket"
)

const (
	usualUpload = 10 * time.Second
	maxPackWait = time.Minute
)

// awaitUnsent plans again for as long as the node's next pack may close a gap at the seam. A loud container's lines can
// leave its files while their pack is still being filled. Lines from after the read began are not waited for.
func (j *joinedRead) awaitUnsent(ctx context.Context, steps []step, from position, tail int, began time.Time, to io.Writer) (_ []step, err error) {
	for isFirst := true; ; isFirst = false {
		sentUntil, hasGap := j.noteUnsent(steps)
		if !hasGap || j.bucketErr != nil || sentUntil.After(began) || time.Since(j.entry.LastSent) > j.storage.packWait || time.Since(began) > 2*maxPackWait {
			return steps, nil
		}
		if isFirst {
			note := logapi.AppendText(nil, logapi.KindNote, "waiting for the node's next pack, which has lines that have left its files")
			_, _ = to.Write(note) // The context ends if the caller has gone.
		}
		j.forgetBucket()
		if !pause.For(ctx, fresh) {
			return nil, ctx.Err()
		}
		if steps, err = j.plan(ctx, from, tail); err != nil {
			return nil, err
		}
	}
}

// planWithoutNode is plan for a log that has left its node during the read. The agent sends its end within seconds.
func (j *joinedRead) planWithoutNode(ctx context.Context, from position, tail int, to io.Writer) ([]step, error) {
	hasEnd := func(r bucket.RunEntry) bool {
		return r.Container == j.request.Container && r.Attempt == j.request.LastRun && r.Ended
	}
	deadline := time.Now().Add(min(usualUpload, j.storage.packWait))
	for {
		steps, err := j.plan(ctx, from, tail)
		if err != nil || len(j.onNode.List) > 0 || j.entry != nil && slices.ContainsFunc(j.entry.Runs, hasEnd) {
			return steps, err
		}
		if time.Now().After(deadline) || !pause.For(ctx, fresh) {
			_, err := to.Write(logapi.AppendText(nil, logapi.KindGap, "its log left the node during the read, and the bucket lacks its last lines"))
			return steps, err
		}
	}
}

// noteUnsent finds a run whose lines in the bucket end before the node's start, and returns that end.
// It adds a note, since the members in a window do not show such a gap if the window starts or ends in it.
func (j *joinedRead) noteUnsent(steps []step) (sentUntil time.Time, hasGap bool) {
	if j.entry == nil {
		return time.Time{}, false
	}
	for i, s := range slices.Backward(steps) {
		if len(s.seam.Only) == 0 {
			continue
		}
		first := s.seam.Only[0]
		at := slices.IndexFunc(j.entry.Runs, func(r bucket.RunEntry) bool {
			return r.Container == j.request.Container && r.Attempt == first.Attempt && r.Members > 0
		})
		if at < 0 {
			continue
		}
		sentUntil, start := j.entry.Runs[at].Last, time.Unix(0, first.Start)
		if sentUntil.Before(start) && j.request.Overlaps(sentUntil, start) {
			steps[i].notes = []string{describeSeam(first)}
			return sentUntil, true
		}
	}
	return time.Time{}, false
}
