// Package merge reads several containers as one log. It chooses the runs that a
// query means, merges their lines by time, follows, and says what is missing.
package merge

import (
	"container/heap"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

const (
	// lookAhead is how many streams connect before their turn.
	lookAhead = 8
	// maxSideBySide is how many streams are searched side by side, so that a match need not wait for their ends.
	// Any further one is searched up to its first match. With lookAhead, it is within a user's share of a node.
	maxSideBySide = 12
)

var errInterrupted = errors.New("interrupted before the last line")

// Origin is where lines come from.
type Origin struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	PodUID    string `json:"podUID"`
	Container string `json:"container"`
	Node      string `json:"node,omitempty"`
}

// Output takes what Read finds, from one goroutine at a time.
type Output interface {
	// Container returns the function that takes an origin's lines.
	Container(Origin) func(record.Line)
	// Note says what is missing, or what else the user may have meant.
	Note(string)
	// Flush is called before each wait. Its error ends the read.
	Flush() error
}

type reader struct {
	Query
	source logapi.Source
	report *report
	began  time.Time
	// stop ends all streams, for a cause.
	stop       context.CancelCauseFunc
	connecting chan struct{}
	followers  sync.WaitGroup
	// following counts the followers that have yet to end.
	following atomic.Int64
}

// Read gives the query's lines to out, oldest first.
func Read(ctx context.Context, source logapi.Source, query Query, out Output) error {
	query.Selection = query.NarrowSelection()
	work, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &reader{
		Query: query, source: source, began: time.Now(), stop: stop, connecting: make(chan struct{}, lookAhead),
		report: &report{out: out, said: map[string]bool{}},
	}
	if err := r.run(work); err != nil {
		stop(err)
	}
	r.followers.Wait()
	switch {
	case ctx.Err() != nil && !query.Follow:
		return errInterrupted
	case ctx.Err() == nil && work.Err() != nil:
		return context.Cause(work)
	case r.report.incomplete && !query.IgnoreErrors:
		return ErrIncomplete
	}
	return nil
}

func (r *reader) run(ctx context.Context) error {
	found, err := r.source.Find(ctx, r.Selection)
	if err != nil {
		return err
	}
	r.report.problems(found.Summary)
	r.report.deletedNodes(found.Summary, r.Filter.Since)
	pods := r.choosePods(found.Pods, r.report.say)
	targets, err := r.plan(pods, r.report.say)
	discovery := r.newDiscovery(found, pods, targets)
	if len(targets) == 0 {
		if err := r.explainNoLogs(ctx, discovery, found.Summary, err); err != nil {
			r.report.causes(r.causes(pods))
			return err
		}
	}
	if note := ArchiveNote(found.Summary, r.Filter.Since); note != "" && !r.namesPod() {
		r.report.say(note)
	}

	live := r.merge(ctx, r.streams(targets, r.Filter))
	r.report.causes(r.causes(pods))
	for _, s := range live {
		r.startFollower(ctx, s)
	}
	if r.discovers() {
		discovery.run(ctx)
	}
	if r.namesJob() {
		r.reportWorkload(ctx)
	}
	return nil
}

// explainNoLogs returns nil only if a follow is to wait for the first logs. planErr may be nil.
func (r *reader) explainNoLogs(ctx context.Context, d *discovery, summary logapi.Summary, planErr error) error {
	if _, isChoice := errors.AsType[ChoiceError](planErr); isChoice {
		return planErr
	}
	r.reportWorkload(ctx)
	switch {
	case r.discovers() && (len(d.writingNodes()) > 0 || d.expectsPods(ctx)):
		r.report.note("no %s has logs yet; waiting for one", r.Selection)
		return nil
	case planErr != nil:
		return planErr
	}
	return NotFound(r.Selection, summary)
}

// streams returns those that may have lines, in the order of their starts.
func (r *reader) streams(targets []target, lines filter.Filter) []*stream {
	var streams []*stream
	for _, t := range targets {
		last := t.runs[len(t.runs)-1]
		follow := r.Follow && last.ExitCode == nil && t.pod.Deleted.IsZero()
		start, hasLines := t.start(lines, follow)
		if !hasLines {
			r.reportLosses(t, lines, 0)
			continue
		}
		s := &stream{target: t, source: r.source, report: r.report, slots: r.connecting, request: logapi.Request{
			Namespace: t.pod.Namespace, Node: t.pod.Node, Pod: t.pod.Name, UID: t.pod.UID, Container: t.container,
			FirstRun: slices.MinFunc(t.runs, byAttempt).Attempt, LastRun: slices.MaxFunc(t.runs, byAttempt).Attempt, Repeat: t.repeat,
			Newest: slices.MaxFunc(t.runs, byNewest).Newest, Filter: lines, Follow: follow,
		}}
		origin := Origin{Namespace: t.pod.Namespace, Pod: t.pod.Name, PodUID: t.pod.UID, Container: t.container, Node: t.pod.Node}
		s.emit = r.report.container(origin)
		if counter, counts := r.report.out.(*counter); counts {
			s.addCount = func(count filter.Count) { counter.add(origin, count) }
		}
		if lines.HasContext() {
			s.neighbours = &filter.Neighbours{
				Before: lines.Before, After: lines.After, MaxHeld: 2 * maxJoined, Emit: func(line record.Line) { s.chosen = append(s.chosen, line) },
				TooLong: func() { r.report.note("%s: some matches have fewer lines before them, since those are very long", s) },
			}
		}
		s.long = longLines{filter: lines, tooLong: func() {
			r.report.fault("%s: a line of more than 4 MiB was matched by its first 4 MiB only", s)
		}}
		s.line.Time = start
		streams = append(streams, s)
	}
	slices.SortStableFunc(streams, func(a, b *stream) int { return a.line.Time.Compare(b.line.Time) })
	return streams
}

func byAttempt(a, b logapi.Run) int { return a.Attempt - b.Attempt }

func byNewest(a, b logapi.Run) int { return a.Newest.Compare(b.Newest) }

// reportLosses is silent if the tail that was asked for is all there.
func (r *reader) reportLosses(t target, lines filter.Filter, printed int) {
	r.report.causes(t.unsent(lines))
	if lines.Tail < 0 || printed < lines.Tail {
		for _, message := range t.losses(lines) {
			r.report.say(message)
		}
	}
}

// merge passes on the streams' old lines by time, and returns those that go on. A stream is
// read only once its start is near, so a thousand past pods of a CronJob cost a few connections.
func (r *reader) merge(ctx context.Context, waiting []*stream) (live []*stream) {
	var active byTime
	defer func() {
		for _, s := range slices.Concat(waiting, []*stream(active)) {
			s.close()
		}
	}()
	progress := Progress{Total: len(waiting)}
	// advance reports whether the stream may have another old line.
	advance := func(s *stream, mayWait bool) bool {
		err := s.next(ctx, r.flush)
		for ; errors.Is(err, errProgress); err = s.next(ctx, r.flush) {
			progress.Reached = s.line.Time
			if r.tell(progress); mayWait {
				s.hasLine = false
				return true
			}
		}
		if s.hasLine = err == nil; s.hasLine {
			return true
		}
		progress.Done++
		r.tell(progress)
		if errors.Is(err, errCaughtUp) {
			r.reportLosses(s.target, r.Filter, s.count)
			live = append(live, s)
		} else if r.Follow && !errors.Is(err, io.EOF) && isTemporary(err) {
			s.close() // Its follower tries again, and holds up no other stream.
			live = append(live, s)
		} else {
			r.finish(ctx, s, err)
		}
		return false
	}
	for ctx.Err() == nil && len(waiting)+len(active) > 0 {
		if len(waiting) > 0 && (len(active) == 0 || !active[0].line.Time.Add(filter.Slack).Before(waiting[0].line.Time)) {
			for _, s := range waiting[:min(lookAhead, len(waiting))] {
				s.prefetch(ctx)
			}
			s := waiting[0]
			if waiting = waiting[1:]; advance(s, len(active) < maxSideBySide) {
				heap.Push(&active, s)
			}
			continue
		}
		// The pieces of a long line share a time, and so stay on top.
		if active[0].hasLine {
			active[0].emit(active[0].line)
		}
		if !advance(active[0], true) {
			heap.Pop(&active)
		} else if len(active) > 1 {
			heap.Fix(&active, 0)
		}
	}
	r.flush()
	return live
}

func (r *reader) tell(progress Progress) {
	if r.Progress != nil {
		r.Progress(progress)
	}
}

// finish closes a stream that ended with err.
func (r *reader) finish(ctx context.Context, s *stream, err error) {
	s.close()
	switch {
	case ctx.Err() != nil:
	case isDenial(err):
		r.stop(err)
	case !errors.Is(err, io.EOF):
		r.report.fault("%s: %v", s.onNode(), err)
	case !s.caughtUp:
		r.reportLosses(s.target, s.request.Filter, s.count)
	}
}

func (r *reader) flush() {
	r.report.mu.Lock()
	defer r.report.mu.Unlock()
	if err := r.report.out.Flush(); err != nil {
		r.stop(err)
	}
}

// byTime is a heap of streams, by the time of their current lines.
type byTime []*stream

func (h byTime) Len() int           { return len(h) }
func (h byTime) Less(i, j int) bool { return h[i].line.Time.Before(h[j].line.Time) }
func (h byTime) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byTime) Push(s any)        { *h = append(*h, s.(*stream)) }

func (h *byTime) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
