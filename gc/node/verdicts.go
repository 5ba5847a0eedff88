package node

import (
	"context"
	"slices"
	"time"

	"github.com/sweepd/sweepd/cri"
)

// Verdicts are those on a whole node.
type Verdicts struct {
	State State
	Items []Item
	pods  Pods
}

// Judge surveys the whole node.
func (c *Collector) Judge(ctx context.Context) (Verdicts, error) {
	state, err := c.options.Surveyor.All(ctx)
	if err != nil {
		return Verdicts{}, err
	}
	// The pods are read last, so that they are no older than what they explain.
	pods := c.options.Pods.Pods()
	return Verdicts{State: state, Items: c.options.Policy.Judge(state, pods, time.Now()), pods: pods}, nil
}

// JudgeSince is Judge, but keeps earlier verdicts that only a change among the containers or pods could overturn.
// A survey is most of what an idle agent does.
func (c *Collector) JudgeSince(ctx context.Context, earlier Verdicts) (Verdicts, error) {
	hasLeftovers := slices.ContainsFunc(earlier.Items, func(item Item) bool { return item.Stale })
	if hasLeftovers || !earlier.State.sandboxesFollowContainers() {
		return c.Judge(ctx)
	}
	listed, err := c.runtime.Containers(ctx, cri.Filter{})
	if err != nil || !earlier.State.hasContainers(listed) || !c.options.Pods.Pods().equal(earlier.pods) {
		return c.Judge(ctx)
	}
	return earlier, nil
}

// goesNow judges one item again, from new readings of what bears on it.
func (c *Collector) goesNow(ctx context.Context, item Item, known Pods) (bool, error) {
	filter := cri.Filter{PodUID: item.Pod.UID}
	if item.Kind == kindSandbox {
		filter = cri.Filter{} // Removing it would kill a container in it that has no labels.
	}
	state, err := c.options.Surveyor.pod(ctx, item.Pod, item.Link, filter)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(c.options.Policy.Judge(state, known, time.Now()), func(again Item) bool {
		return again.Key == item.Key && again.Pod == item.Pod && again.Delete && !again.Waits
	}), nil
}
