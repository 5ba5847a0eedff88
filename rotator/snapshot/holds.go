package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// evictionPercent is the free share of a disk below which a kubelet evicts pods, by default.
	evictionPercent = 10
	// quietRetries is how often a hold may fail before the pod's owner hears of it.
	quietRetries = 3
)

// refusal says why a hold cannot be honoured.
type refusal string

func (r refusal) Error() string { return string(r) }

// Holds carries out the pods' hold annotations. It has one worker, so that two holds never share the same room.
type Holds struct {
	*queue.Queue[*tracker.Container]
	node *tracker.Node
	done journal
}

// NewHolds returns Holds. The caller must call Run.
func NewHolds(node *tracker.Node) *Holds {
	h := &Holds{node: node, done: journal{node.Logs}}
	h.Queue = queue.New(queue.Options[*tracker.Container]{
		Name: "hold", Handle: h.handle,
		OnError: func(c *tracker.Container, err error) { node.Report.Fail(telemetry.Save, err, c.Attr()) },
	})
	node.Queues.Hold = h.Queue
	return h
}

func (h *Holds) handle(ctx context.Context, c *tracker.Container) error {
	state, current := c.State(), h.node.Settings.Load()
	run, inPod := runOf(c)
	if !inPod || state.AwaitsPod || !h.isDue(c, state) {
		return nil
	}
	if state.Hold.For == 0 {
		if !current.ObserveOnly {
			h.done.clear(c) // So that the same value, set again, holds again.
		}
		return nil
	}
	key := keyOf(c, state.Hold)
	if h.done.has(c, key) {
		return nil
	}

	defer h.node.Queues.Upload.Held(run.Container) // Even one that is refused extends the earlier ones.
	until := time.Now().Add(state.Hold.For)
	bytes, err := h.hold(ctx, c, run, state.Hold, until, current)
	_, isRefused := errors.AsType[refusal](err)
	switch {
	case err == nil:
		if state.Hold.AtExit {
			h.done.add(c, key)
		} else {
			h.done.replace(c, key)
		}
		h.announce(run.Container, bytes, until, current)
	case (errors.Is(err, logdir.ErrChanged) || errors.Is(err, fs.ErrNotExist)) && state.Phase != tracker.Gone:
		h.AddAfter(c, 100*time.Millisecond) // A file was compressed or dropped while they were listed.
	case isRefused || h.Retries(c) >= quietRetries:
		h.node.Report.Log.Warn("cannot hold a container's logs", c.Attr(), "err", err)
		h.node.Report.Notify(c.Owner.Pod, telemetry.LogHoldFailed, fmt.Sprintf("cannot hold more of container %s's logs: %v", c.Owner.Name, err))
	default:
		return err
	}
	return nil
}

// isDue reports whether it falls to this run to act for its container, and now.
func (h *Holds) isDue(c *tracker.Container, state tracker.State) bool {
	if state.Hold.For == 0 && !state.Hold.Current {
		return false
	}
	if state.Hold.AtExit {
		return !state.MayRun() || state.Phase == tracker.Gone
	}
	if state.Phase == tracker.Gone && state.Superseded {
		return false // Its successor went with the same pod, and only that knows what was held.
	}
	return !slices.ContainsFunc(h.node.Index.In(c.Dir), func(other *tracker.Container) bool { return other.CreatedAt.After(c.CreatedAt) })
}

// hold copies all of a container's logs, or at its exit only that run's, and returns their size before compression.
func (h *Holds) hold(ctx context.Context, c *tracker.Container, run logdir.RunID, asked tracker.Hold, until time.Time, current *tracker.Settings) (int64, error) {
	namespace := run.Container.Pod.Namespace
	switch {
	case current.ObserveOnly:
		return 0, refusal("this node's agent only observes (observeOnly)")
	case !current.Archives(namespace):
		return 0, refusal("the archive is off for this namespace; an administrator can turn it on with archive.ttl")
	case current.For(namespace).NamespaceHoldMaxSize == 0:
		return 0, refusal("holds are off for this namespace (namespaceLogHoldMaxSize is 0)")
	}
	// A hold that is refused is tried again later, and that must not renew the earlier ones.
	if begun := keyOf(c, asked) + " begun"; !asked.AtExit && !h.done.has(c, begun) {
		if err := h.extend(current.Archive, run.Container, until); err != nil {
			return 0, err
		}
		h.done.replace(c, begun)
	}

	taken, err := takeSnapshot(h.node.Logs, current.Archive, run.Container, func(attempt int) bool { return !asked.AtExit || attempt == run.Attempt })
	defer taken.release()
	if err != nil {
		return 0, err
	}
	if err := h.checkRoom(namespace, taken.bytes(), current); err != nil {
		return 0, err
	}
	for _, part := range taken {
		label := archive.Label{Attempt: part.attempt, Kind: archive.Held, At: time.Now(), Until: until}
		saved := archive.Copy{Container: run.Container, Label: label, Pieces: part.pieces(), FollowsGap: part.followsGap}
		if err := save(ctx, h.node, current.Archive, saved); err != nil {
			return 0, err
		}
	}
	return taken.bytes(), nil
}

// extend gives the container's earlier holds a later end, even if nothing more can be held. Whoever may
// patch a pod can ask for a hold, so none is ever shortened.
func (h *Holds) extend(store *archive.Store, container logdir.Container, until time.Time) error {
	defer h.node.PruneArchive(container.Dir())
	runs, failures := store.Runs(container)
	for _, run := range runs {
		if run.Kind == archive.Held && run.Until.Before(until) {
			failures = errors.Join(failures, store.HoldUntil(run, until))
		}
	}
	return failures
}

func (h *Holds) checkRoom(namespace string, bytes int64, current *tracker.Settings) error {
	held, err := current.Archive.HeldBytes(namespace)
	if err != nil {
		return err
	}
	size, free, err := h.node.Logs.Space()
	if err != nil {
		return err
	}
	// Other logs give way up to the floor, so a hold may dip a little below that.
	floor := size * evictionPercent / 100
	if minFree := max(current.NodeMinFree.Of(size), current.Eviction.Bytes.Of(size)); minFree > 0 {
		floor = minFree - minFree/20
	}
	need := units.Size(bytes).Rounded()
	switch budget := current.For(namespace).NamespaceHoldMaxSize; {
	case bytes == 0:
		return refusal("this node has none")
	case held+bytes > budget:
		return refusal(fmt.Sprintf("they take %s, and the namespace's holds on this node already take %s of %s (namespaceLogHoldMaxSize)",
			need, units.Size(held).Rounded(), units.Size(budget)))
	case free-bytes < floor:
		return refusal(fmt.Sprintf("they take %s, and the node's disk is too full: %s is free, and %s must stay so",
			need, units.Size(free).Rounded(), units.Size(floor).Rounded()))
	}
	return nil
}

func (h *Holds) announce(container logdir.Container, bytes int64, until time.Time, current *tracker.Settings) {
	message := fmt.Sprintf("what this node has of container %s's logs (%s) is held until %s",
		container.Name, units.Size(bytes).Rounded(), until.UTC().Format(time.RFC3339))
	runs, _ := current.Archive.Runs(container) // Those that cannot be listed go unmentioned.
	last := until
	for _, run := range runs {
		if run.Until.After(last) {
			last = run.Until
		}
	}
	if last.After(until) {
		message += ", and what was held before until " + last.UTC().Format(time.RFC3339)
	}
	if maxAge := current.For(container.Pod.Namespace).MaxAge; maxAge > 0 && maxAge < time.Until(until) {
		message += fmt.Sprintf(", but containerLogMaxAge drops each file once it is %s old", units.Duration(maxAge))
	}
	h.node.Report.Log.Info("holding a container's logs", "container", container.String(), "until", until)
	h.node.Report.Notify(container.Pod, telemetry.LogsHeld, message)
}
