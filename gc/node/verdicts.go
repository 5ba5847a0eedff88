package node

import (
	"context"
	"slices"
	"time"

	"github.com/sweepd/sweepd/cri"
)

// Verdicts are those on a whole node.
type Verdicts struct {
	State     State
	Items     []Item
	podsKnown bool
}

// Judge surveys the whole node.
func (c *Collector) Judge(ctx context.Context) (Verdicts, error) {
	state, err := c.options.Surveyor.All(ctx)
	if err != nil {
		return Verdicts{}, err
	}
	return c.judge(state), nil
}

// JudgeSince is Judge, but keeps an earlier reading of the disk if the runtime holds what
// it held then. Reading every log directory is most of what an idle agent does.
func (c *Collector) JudgeSince(ctx context.Context, earlier State) (Verdicts, error) {
	state, err := c.options.Surveyor.withRuntime(ctx, earlier, cri.Filter{})
	if err != nil || !state.sameRuntime(earlier) {
		return c.Judge(ctx)
	}
	return c.judge(state), nil
}

// judge reads the pods last, so that they are no older than what they explain.
func (c *Collector) judge(state State) Verdicts {
	known := c.options.Pods.Pods()
	return Verdicts{State: state, Items: c.options.Policy.Judge(state, known, time.Now()), podsKnown: known != nil}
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
