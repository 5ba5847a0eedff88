package tracker

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// searching is how the writer of a new log file is looked for: CRI-O creates the file before it lists the container.
var searching = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 9}

// listing is a request to list containers: the writer of a new log file, or all if it is zero.
type listing struct {
	dir, live string
	retries   wait.Backoff
}

func (t *Tracker) list(ctx context.Context, request listing) error {
	if request == (listing{}) {
		return t.listAll(ctx)
	}
	owner, ok := logdir.ParseContainer(request.dir)
	if !ok {
		return nil
	}
	filter := cri.Filter{PodUID: owner.Pod.UID}
	listed, err := t.containers(ctx, filter)
	if err == nil {
		err = t.takeIn(ctx, filter, listed)
	}
	// An exited writer may be a past one: a static pod that is made again reuses its paths.
	found := slices.ContainsFunc(listed, func(item cri.Container) bool {
		return item.State != cri.Exited && logdir.RunOf(item).Path() == path.Join(request.dir, request.live)
	})
	switch {
	case err != nil:
		t.Resync() // That one is tried until it succeeds.
	case !found && request.retries.Steps > 0:
		delay := request.retries.Step()
		t.listings.AddAfter(request, delay)
	}
	return nil
}

func (t *Tracker) containers(ctx context.Context, filter cri.Filter) ([]cri.Container, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if t.runtimeName.Load() == nil || t.Unreachable(0) != nil {
		name, err := t.runtime.RuntimeName(ctx)
		if err != nil {
			return nil, err
		}
		t.runtimeName.Store(&name)
	}
	return t.runtime.Containers(ctx, filter)
}

func (t *Tracker) listAll(ctx context.Context) error {
	listed, err := t.containers(ctx, cri.Filter{})
	if err != nil {
		t.reachable.Set(err)
		return err
	}
	t.forgetAllBut(listed)
	err = t.takeIn(ctx, cri.Filter{}, listed)
	t.reachable.Set(nil)
	return err
}

func (t *Tracker) forgetAllBut(listed []cri.Container) {
	present := make(map[string]bool, len(listed))
	for _, item := range listed {
		present[item.ID] = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.skipped, func(id string, _ bool) bool { return !present[id] })
	maps.DeleteFunc(t.pending, func(id string, _ candidate) bool { return !present[id] })
	for _, c := range t.node.Index.All() {
		if !present[c.ID] {
			t.forget(c)
		}
	}
}

// takeIn updates the states of known containers, and queues the others.
func (t *Tracker) takeIn(ctx context.Context, filter cri.Filter, listed []cri.Container) error {
	unknown := t.updateKnown(listed)
	if len(unknown) == 0 {
		return nil
	}
	// A pod may keep more than the node would, so nothing is touched before its annotations are known.
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	sandboxes, err := t.runtime.Sandboxes(ctx, filter)
	if err != nil {
		return err
	}
	annotations := map[string]map[string]string{}
	for _, sandbox := range sandboxes {
		annotations[sandbox.ID] = limits.Annotations(sandbox.Annotations)
	}

	slices.SortFunc(unknown, func(a, b cri.Container) int { return b.CreatedAt.Compare(a.CreatedAt) })
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, item := range unknown {
		t.pending[item.ID] = candidate{Container: item, annotations: annotations[item.SandboxID]}
		t.statuses.Add(item.ID)
	}
	return nil
}

func (t *Tracker) updateKnown(listed []cri.Container) (unknown []cri.Container) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, item := range listed {
		c := t.node.Index.Get(item.ID)
		_, isPending := t.pending[item.ID]
		if c == nil && !isPending && !t.skipped[item.ID] {
			unknown = append(unknown, item)
		}
		if c != nil && c.SetRuntimeState(item.State) {
			t.node.changed(c)
		}
	}
	return unknown
}
