package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/bucket"
)

// maxPlans bounds how often a read starts again from where it is, because the node has pruned meanwhile.
const maxPlans = 20

var (
	errPruned  = errors.New("pruning outran the reader")
	errTooMany = logapi.Errorf(http.StatusTooManyRequests,
		"the log API cannot list that much of the bucket just now; ask for a shorter time with --since and --until")
)

// joinedRead gives one container's lines from its node and from the bucket.
type joinedRead struct {
	storage *storage
	call    call
	request logapi.Request
	// ask calls the node's agent.
	ask func(context.Context, logapi.Request) (io.ReadCloser, error)

	// onNode is what the node had when it last said, and nodeErr why it did not.
	onNode  logapi.Stretches
	nodeErr error
	// page has the bucket's members, and bucketErr says why some may be absent.
	page      page
	bucketErr error
	// given is how far earlier pages went. next is nil unless another page follows this one.
	given position
	next  *turn
	// isStored is true if the bucket has the pod, and the caller may see it.
	isStored bool
	// entry is what the bucket has of the pod, or nil.
	entry *bucket.PodEntry
	// release frees the read's slot, if it has one.
	release func()
}

// run returns an error only before it has begun to answer.
func (j *joinedRead) run(ctx context.Context) error {
	defer j.forgetBucket()
	steps, err := j.plan(ctx, position{}, j.request.Tail)
	switch {
	case err != nil:
		return err
	case len(steps) == 0 && j.bucketErr != nil:
		return logapi.Errorf(http.StatusBadGateway, "%v", j.bucketErr)
	case len(steps) == 0 && (j.nodeIsDown() || j.nodeErr != nil && !j.isStored):
		return j.nodeErr
	}
	answer := logapi.StartAnswer(j.call.w)
	answer.Stream(ctx, func(ctx context.Context) error {
		if err := j.sendAll(ctx, steps, answer); err != nil || !j.nodeIsDown() {
			return err
		}
		if j.request.Follow {
			return j.nodeErr // The caller asks again, until the node is back or gone.
		}
		_, err := answer.Write(logapi.AppendText(nil, logapi.KindGap, fmt.Sprintf("node %s: %v", j.request.Node, j.nodeErr)))
		return err
	})
	return nil
}

func (j *joinedRead) nodeIsDown() bool {
	return j.nodeErr != nil && logapi.CodeOf(j.nodeErr) != http.StatusNotFound
}

// plan asks the node what it has, and then the bucket. In that order, the bucket has whatever the node has pruned.
func (j *joinedRead) plan(ctx context.Context, from position, tail int) ([]step, error) {
	j.onNode = logapi.Stretches{}
	j.nodeErr = j.sendFromNode(ctx, j.request, logapi.Seam{}, io.Discard)
	isBusy := logapi.CodeOf(j.nodeErr) == http.StatusTooManyRequests
	if isBusy || errors.Is(j.nodeErr, errNoSeam) || j.nodeIsDown() && j.request.Follow && j.request.Resume {
		return nil, j.nodeErr
	}
	j.forgetBucket()
	if from != (position{}) || !j.nodeSuffices(ctx, tail) {
		if err := j.lookInBucket(ctx, from, tail); err != nil {
			return nil, err
		}
	}
	steps, end := planSteps(j.request.Filter, from, j.page.stretches(j.onNode.List, j.given), j.page.members)
	if j.next = nil; j.page.cut == nil || end == (position{j.request.LastRun, endOfRun}) {
		return steps, nil
	}
	if len(steps) == 0 || end.compare(j.given) <= 0 {
		return nil, errTooMany
	}
	j.next = turnAfter(&steps[len(steps)-1], end)
	return steps, nil
}

func (j *joinedRead) lookInBucket(ctx context.Context, from position, tail int) error {
	reads := j.storage.reads
	release, ok := reads.Acquire(ctx, j.call.account(), slotWait)
	if !ok {
		return logapi.Errorf(http.StatusTooManyRequests,
			"the log API reads at most %d containers' logs from the bucket at once, and at most %d for one user; ask for fewer, or have logAPI.maxStreams raised",
			reads.Total, reads.PerUser())
	}
	j.release = release
	list := func(since time.Time) {
		j.page.release()
		j.page = j.storage.newPage(from, j.given, tail, j.request.Filter)
		j.bucketErr = j.storage.query(ctx, j.call, since, func(ctx context.Context) (err error) {
			j.isStored, err = j.listMembers(ctx)
			return err
		})
	}
	switch now := time.Now(); {
	case j.onNode.Whole:
		list(now.Add(-fresh))
		j.bucketErr = nil
	case len(j.onNode.List) > 0:
		list(now)
	default:
		if list(now.Add(-fresh)); j.bucketErr == nil && j.lacksNewest() {
			list(now)
		}
	}
	if !j.isStored {
		j.forgetBucket()
	} else if j.page.mayLack(tail, j.request.Filter) {
		return errTooMany
	}
	return nil
}

// lacksNewest reports whether the caller knows of a later line than the entry has.
func (j *joinedRead) lacksNewest() bool {
	r := j.request
	hasNewest := func(run bucket.RunEntry) bool {
		return run.Container == r.Container && run.Attempt >= r.FirstRun && run.Attempt <= r.LastRun && !run.Last.Before(r.Newest)
	}
	return j.entry == nil || !slices.ContainsFunc(j.entry.Runs, hasNewest)
}

// listMembers reports false for a pod from before the caller's namespace was made.
func (j *joinedRead) listMembers(ctx context.Context) (isAllowed bool, err error) {
	r := j.request
	entry, err := j.listWindow(ctx)
	j.entry = entry
	if entry == nil || r.NotBefore.IsZero() {
		return entry != nil, err
	}
	// Without a record, its oldest line dates it, and that may be before the window.
	if entry.Record().Created.IsZero() {
		if entry, err = j.storage.Members(ctx, bucket.RunQuery{PodID: j.runQuery().PodID, LastRun: -1}, j.page.add); entry == nil || err != nil {
			return false, err
		}
	}
	return !storedPod(entry, entry.Record()).Created.Before(r.NotBefore), err
}

func (j *joinedRead) forgetBucket() {
	j.page.release()
	if j.release != nil {
		j.release()
	}
	j.entry, j.release = nil, nil
}

// sendAll sends the steps, and plans again for each page, and whenever the node no longer has a step.
func (j *joinedRead) sendAll(ctx context.Context, steps []step, to io.Writer) error {
	tail, began := j.request.Tail, time.Now()
	var from position
	for plans := 1; ; plans++ {
		var err error
		if steps, err = j.awaitUnsent(ctx, steps, from, tail, began, to); err != nil {
			return err
		}
		if j.bucketErr != nil {
			_, _ = to.Write(logapi.AppendText(nil, logapi.KindGap, clip.Message(j.bucketErr.Error()))) // The next write fails too.
		}
		from, err = j.sendSteps(ctx, steps, &tail, to)
		if err == nil && j.next != nil {
			from, j.given, plans = j.next.from, j.next.given, 0
		} else if !errors.Is(err, errPruned) && logapi.CodeOf(err) != http.StatusNotFound {
			return err
		}
		if plans == maxPlans {
			j.nodeErr = errPruned
			return nil
		}
		if logapi.CodeOf(err) == http.StatusNotFound {
			steps, err = j.planWithoutNode(ctx, from, tail, to)
		} else {
			steps, err = j.plan(ctx, from, tail)
		}
		if err != nil {
			return err
		}
	}
}

// sendSteps returns where the step that failed begins. Once it has sent lines, it sets the tail to all.
func (j *joinedRead) sendSteps(ctx context.Context, steps []step, tail *int, to io.Writer) (from position, err error) {
	request := j.request
	if request.Tail = *tail; *tail >= 0 {
		if steps, request.Tail, err = j.seekTail(ctx, steps, *tail); err != nil {
			return position{}, err
		}
	}
	for i, s := range steps {
		isLast := i == len(steps)-1 && j.next == nil
		if isLast && len(s.parts) == 0 {
			j.forgetBucket() // A follow may last long.
			clear(steps)
		}
		var notes []byte
		for _, note := range s.notes {
			notes = logapi.AppendText(notes, logapi.KindNote, note)
		}
		if len(notes) > 0 {
			_, _ = to.Write(notes) // The next write fails too.
		}
		if *tail < 0 {
			from = s.from
		}
		request.Follow = j.request.Follow && isLast
		if err := j.send(ctx, s, request, to); err != nil {
			return from, err
		}
		request.Tail, *tail = -1, -1
	}
	return from, nil
}
