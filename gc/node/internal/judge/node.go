package judge

import (
	"context"
	"slices"
	"time"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc/node/internal/survey"
)

// Node takes the readings that a verdict needs, in a safe order, and judges them.
type Node struct {
	surveyor *survey.Surveyor
	pods     func() nodeapi.Pods
	policy   Policy
}

// NewNode returns a Node. pods returns nil while the API server's pods are unknown.
func NewNode(surveyor *survey.Surveyor, pods func() nodeapi.Pods, policy Policy) *Node {
	return &Node{surveyor: surveyor, pods: pods, policy: policy}
}

// Result is the verdicts on a whole node.
type Result struct {
	State survey.State
	Items []Item
	// PodsKnown is set if the API server had reported its pods.
	PodsKnown bool
}

// Judge surveys the whole node.
func (n *Node) Judge(ctx context.Context) (Result, error) {
	state, err := n.surveyor.All(ctx)
	if err != nil {
		return Result{}, err
	}
	return n.judge(state), nil
}

// JudgeSince is Judge, but keeps an earlier reading of the disk if the runtime holds what
// it held then. Reading every log directory is most of what an idle agent does.
func (n *Node) JudgeSince(ctx context.Context, earlier survey.State) (Result, error) {
	state, err := n.surveyor.WithRuntime(ctx, earlier, cri.Filter{})
	if err != nil || !state.SameRuntime(earlier) {
		return n.Judge(ctx)
	}
	return n.judge(state), nil
}

// judge reads the pods last, so that they are no older than what they explain.
func (n *Node) judge(state survey.State) Result {
	known := n.pods()
	return Result{State: state, Items: n.policy.Judge(state, known, time.Now()), PodsKnown: known != nil}
}

// GoesNow judges one item again, from new readings of what bears on it.
func (n *Node) GoesNow(ctx context.Context, item Item, known nodeapi.Pods) (bool, error) {
	filter := cri.Filter{PodUID: item.Pod.UID}
	if item.Kind == KindSandbox {
		filter = cri.Filter{} // Removing it would kill a container in it that has no labels.
	}
	state, err := n.surveyor.Pod(ctx, item.Pod, item.Link, filter)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(n.policy.Judge(state, known, time.Now()), func(again Item) bool {
		return again.Key == item.Key && again.Pod == item.Pod && again.Delete && !again.Waits
	}), nil
}
