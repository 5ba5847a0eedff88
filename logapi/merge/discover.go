package merge

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/filter"
)

const (
	discoverPause = 200 * time.Millisecond
	// idlePoll is how often a follow that has nothing to read asks whether more can come.
	idlePoll = 2 * time.Second
	// askFailedAgain is the pause before a node that did not answer is asked again.
	askFailedAgain = 5 * time.Second
	// A Job starts its next pod within these times after a pod's end. They count only if the Job itself cannot be read.
	jobPauseAfterSuccess = 15 * time.Second
	jobPauseAfterFailure = 11 * time.Minute
)

// lookAgain is when to ask a node after a change. Its agent may hear of the change later than the log API.
var lookAgain = []time.Duration{0, time.Second, 5 * time.Second}

type containerKey struct{ node, uid, name string }

// discovery follows new runs and new pods.
type discovery struct {
	*reader
	agenda agenda

	mu sync.Mutex
	// query is narrowed to a named pod once that is found.
	query Query
	// next is the first attempt that is new.
	next map[containerKey]int
	// writing has the nodes on which a chosen container runs, or may yet.
	writing map[string]bool
	// busy has the nodes that are being asked.
	busy map[string]bool
	// jobDoneAt is when the pods that were seen will have been a Job's last. It is zero until one is seen.
	jobDoneAt time.Time
}

func (r *reader) newDiscovery(found logapi.Found, pods []logapi.Pod, targets []target) *discovery {
	d := &discovery{
		reader: r, agenda: agenda{due: map[string][]time.Time{}}, query: r.Query,
		next: map[containerKey]int{}, writing: map[string]bool{}, busy: map[string]bool{},
	}
	d.query.AllRuns, d.query.Selection.Since = true, r.began
	for _, t := range targets {
		d.next[t.key()] = t.runs[0].Attempt
	}
	d.record("", found.Summary, pods, targets)
	return d
}

func (t target) key() containerKey {
	return containerKey{node: t.pod.Node, uid: t.pod.UID, name: t.container}
}

// record takes in what one node has answered, or all for the empty name. It returns the runs that are new.
func (d *discovery) record(node string, summary logapi.Summary, pods []logapi.Pod, targets []target) (added []target) {
	d.mu.Lock()
	defer d.mu.Unlock()
	failed := map[string]bool{}
	for _, problem := range summary.Problems {
		failed[problem.Node] = true
		d.agenda.add(problem.Node, askFailedAgain)
	}
	maps.DeleteFunc(d.writing, func(name string, _ bool) bool { return (node == "" || name == node) && !failed[name] })
	for _, pod := range pods {
		if d.mayWrite(pod) {
			d.writing[pod.Node] = true
		}
		if d.namesPod() {
			d.query.UID, d.query.Selection.Node = pod.UID, pod.Node
		}
		if doneAt := jobDoneAfter(pod); doneAt.After(d.jobDoneAt) {
			d.jobDoneAt = doneAt
		}
	}
	for _, t := range targets {
		// A run counts once it has a file, or has ended without one.
		t.runs = slices.DeleteFunc(slices.Clone(t.runs), func(run logapi.Run) bool {
			return run.Attempt < d.next[t.key()] || run.Files == 0 && run.ExitCode == nil
		})
		if len(t.runs) > 0 {
			d.next[t.key()] = slices.MaxFunc(t.runs, byAttempt).Attempt + 1
			added = append(added, t)
		}
	}
	return added
}

func jobDoneAfter(pod logapi.Pod) time.Time {
	exit := pod.Outcome()
	switch {
	case exit.ExitCode == nil && pod.Deleted.IsZero():
		return cmp.Or(pod.Created, time.Now()).Add(jobPauseAfterSuccess)
	case exit.ExitCode != nil && *exit.ExitCode == 0:
		return exit.Finished.Add(jobPauseAfterSuccess)
	}
	return cmp.Or(exit.Finished, pod.Deleted).Add(jobPauseAfterFailure)
}

// run returns when no chosen pod can write any more, or the context ends.
func (d *discovery) run(ctx context.Context) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	// One container of a known pod has nothing new while its run lasts, and isOver asks after that.
	if !d.namesPod() || d.AllContainers || len(d.next) == 0 {
		helpers.Go(func() { d.watch(watching) })
	}
	var checkedAt time.Time
	for pause.For(ctx, discoverPause) {
		// Each node on its own, so that one that is down holds up no other.
		for _, node := range d.agenda.take() {
			if !d.setBusy(node, true) {
				d.agenda.add(node, lookAgain...)
				continue
			}
			helpers.Go(func() {
				defer d.setBusy(node, false)
				d.look(ctx, node)
			})
		}
		if d.isOpenEnded() || d.following.Load() > 0 || time.Since(checkedAt) < idlePoll {
			continue
		}
		if checkedAt = time.Now(); d.isOver(ctx) {
			return
		}
	}
}

// setBusy reports whether that is a change.
func (d *discovery) setBusy(node string, busy bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	was := d.busy[node]
	d.busy[node] = busy
	return was != busy
}

func (d *discovery) writingNodes() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.writing))
}

// isOver is for a follow that reads nothing just now.
func (d *discovery) isOver(ctx context.Context) bool {
	if nodes := d.writingNodes(); len(nodes) > 0 {
		for _, node := range nodes {
			d.agenda.add(node, 0)
		}
		return false
	}
	// The last look comes after the answer, so that it finds every pod.
	return !d.expectsPods(ctx) && d.look(ctx, "") && len(d.writingNodes()) == 0 && d.following.Load() == 0
}

// expectsPods reports whether a pod that no node has yet may belong to the selection.
func (d *discovery) expectsPods(ctx context.Context) bool {
	d.mu.Lock()
	jobDoneAt := d.jobDoneAt
	d.mu.Unlock()
	sawPod := !jobDoneAt.IsZero()
	if d.namesPod() && sawPod {
		return false
	}
	if workload, known := d.workload(ctx); known {
		return !workload.Done
	}
	if d.namesJob() && sawPod {
		return time.Now().Before(jobDoneAt)
	}
	return !d.namesPod()
}

// look asks one node, or all for the empty name, and follows what is new. It reports whether there was an answer.
func (d *discovery) look(ctx context.Context, node string) bool {
	d.mu.Lock()
	q := d.query
	d.mu.Unlock()
	q.Selection.Node = cmp.Or(node, q.Selection.Node)
	found, err := d.source.Find(ctx, q.Selection)
	switch nodeIsGone := q.Selection.Node != "" && logapi.CodeOf(err) == http.StatusNotFound; {
	case ctx.Err() != nil:
		return false
	case err == nil || nodeIsGone:
	case isTemporary(err):
		d.report.note("%v; trying again", err)
		d.agenda.add(node, retryPause)
		return false
	default:
		d.stop(err)
		return false
	}
	d.report.problems(found.Summary)
	silent := func(string) {}
	pods := q.choosePods(found.Pods, silent)
	targets, _ := q.plan(pods, silent) // A pod that has only just been created is no error here.
	for _, t := range d.record(node, found.Summary, pods, targets) {
		d.followNew(ctx, t)
	}
	d.report.causes(d.causes(pods))
	return true
}

// followNew reads runs that began during the follow from their first lines.
func (d *discovery) followNew(ctx context.Context, t target) {
	lines := d.Filter
	// An older run is found late if its node was down, and the tail still applies to it.
	if began := t.runs[0].Oldest; began.IsZero() || began.After(d.began.Add(-filter.Slack)) {
		lines.Tail = -1
	}
	for _, s := range d.streams([]target{t}, lines) {
		d.startFollower(ctx, s)
	}
}

// watch puts the nodes on which pods change on the agenda.
func (d *discovery) watch(ctx context.Context) {
	changed := func(node string) {
		if node == "" {
			d.agenda.add(node, 0)
		} else {
			d.agenda.add(node, lookAgain...)
		}
	}
	for ctx.Err() == nil {
		if err := d.source.Changes(ctx, d.Selection, changed); err != nil && !isTemporary(err) {
			d.stop(err)
		}
		pause.For(ctx, retryPause)
	}
}
