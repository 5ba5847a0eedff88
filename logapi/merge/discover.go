package merge

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/filter"
)

const discoverPause = 200 * time.Millisecond

// lookAgain is when to ask a node after a change. Its agent may hear of the change later than the log API.
var lookAgain = []time.Duration{0, time.Second, 5 * time.Second}

type containerKey struct{ node, uid, name string }

// knownRuns remembers what is being followed, or has been.
type knownRuns struct {
	// next is the first attempt that is new.
	next map[containerKey]int
	// failed has the nodes that did not answer.
	failed []string
}

func newKnownRuns() *knownRuns { return &knownRuns{next: map[containerKey]int{}} }

// add returns the runs that are new. A run counts once it has a file, or has ended without one.
func (k *knownRuns) add(targets []target, summary logapi.Summary) (added []target) {
	for _, problem := range summary.Problems {
		k.failed = append(k.failed, problem.Node)
	}
	for _, t := range targets {
		key := containerKey{node: t.pod.Node, uid: t.pod.UID, name: t.container}
		t.runs = slices.DeleteFunc(slices.Clone(t.runs), func(run logapi.Run) bool {
			return run.Attempt < k.next[key] || run.Files == 0 && run.ExitCode == nil
		})
		if len(t.runs) > 0 {
			k.next[key] = t.runs[len(t.runs)-1].Attempt + 1
			added = append(added, t)
		}
	}
	return added
}

// agenda holds when to look at which nodes.
type agenda struct {
	mu  sync.Mutex
	due map[string][]time.Time
}

func (a *agenda) add(node string, delays ...time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.due[node] = nil
	for _, delay := range delays {
		a.due[node] = append(a.due[node], time.Now().Add(delay))
	}
}

// take returns the nodes that are due. The empty name stands for all.
func (a *agenda) take() (nodes []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for node, times := range a.due {
		later := slices.DeleteFunc(times, time.Now().After)
		if a.due[node] = later; len(later) < len(times) {
			nodes = append(nodes, node)
		}
	}
	maps.DeleteFunc(a.due, func(_ string, times []time.Time) bool { return len(times) == 0 })
	const manyNodes = 20
	if len(nodes) > manyNodes || slices.Contains(nodes, "") {
		return []string{""}
	}
	return nodes
}

// discover follows new runs and new pods, until the context ends.
func (r *reader) discover(ctx context.Context, known *knownRuns) error {
	const askFailedAgain = 5 * time.Second
	agenda := &agenda{due: map[string][]time.Time{}}
	r.followers.Go(func() { r.watch(ctx, agenda) })
	var looking sync.WaitGroup
	defer looking.Wait()
	var mu sync.Mutex
	busy := map[string]bool{}
	for pause.For(ctx, discoverPause) {
		mu.Lock()
		for _, node := range known.failed {
			agenda.add(node, askFailedAgain)
		}
		known.failed = nil
		// Each node on its own, so that one that is down holds up no other.
		for _, node := range agenda.take() {
			if busy[node] {
				agenda.add(node, lookAgain...)
				continue
			}
			busy[node] = true
			looking.Go(func() {
				targets, summary := r.look(ctx, node)
				mu.Lock()
				defer mu.Unlock()
				delete(busy, node)
				r.followNew(ctx, known.add(targets, summary))
			})
		}
		mu.Unlock()
	}
	return nil
}

func (r *reader) look(ctx context.Context, node string) ([]target, logapi.Summary) {
	selection := r.Selection
	if node != "" {
		selection.Node = node
	}
	found, err := r.source.Find(ctx, selection)
	switch {
	case ctx.Err() != nil:
		return nil, logapi.Summary{}
	case err != nil && !isTemporary(err):
		r.stop(err)
		return nil, logapi.Summary{}
	case err != nil:
		r.report.note("%v; trying again", err)
		return nil, logapi.Summary{Problems: []logapi.Problem{{Node: node}}}
	}
	r.report.problems(found.Summary)
	targets, _ := r.plan(found.Pods, func(string) {}) // A pod that has only just been created is no error here.
	return targets, found.Summary
}

// followNew reads runs that began during the follow from their first lines.
func (r *reader) followNew(ctx context.Context, targets []target) {
	for _, t := range targets {
		lines := r.Filter
		// An older run is found late if its node was down, and the tail still applies to it.
		if began := t.runs[0].Oldest; began.IsZero() || began.After(r.began.Add(-filter.Slack)) {
			lines.Tail = -1
		}
		for _, s := range r.streams([]target{t}, lines) {
			r.followers.Go(func() { r.follow(ctx, s) })
		}
	}
}

// watch puts the nodes on which pods change on the agenda.
func (r *reader) watch(ctx context.Context, agenda *agenda) {
	changed := func(node string) {
		if node == "" {
			agenda.add(node, 0)
		} else {
			agenda.add(node, lookAgain...)
		}
	}
	for ctx.Err() == nil {
		if err := r.source.Changes(ctx, r.Selection, changed); err != nil && !isTemporary(err) {
			r.stop(err)
		}
		pause.For(ctx, retryPause)
	}
}
