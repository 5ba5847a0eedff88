package nodeobjects

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/policy"
)

const (
	ciliumKeepKey = "cilium.io/do-not-gc"
	// fewStale is how many stale objects are no cause for alarm, whatever their share.
	fewStale = 10

	reasonMarked   = "marked"
	reasonNodeGone = "node_gone"
)

// object is all that a sweep keeps of a per-node object.
type object struct {
	policy.Object
	// node is empty if the object does not say which Node it is about.
	node  string
	owned bool
}

func trim(read policy.Object, nodeNameLabel string, meta metav1.Object) object {
	o := object{Object: read, node: meta.GetName(), owned: len(meta.GetOwnerReferences()) > 0}
	o.Keep = o.Keep || gc.AsksToKeep(meta, ciliumKeepKey)
	if nodeNameLabel != "" {
		o.node = meta.GetLabels()[nodeNameLabel]
	}
	return o
}

// judge decides on one object.
// marked says that the last sweep found it stale, and that its Node has not been seen since.
func judge(o object, decision policy.Decision, nodeExists, marked bool) gc.Verdict {
	switch {
	case o.node == "":
		return gc.Keep("no_node_name")
	case nodeExists:
		return gc.Keep("node_exists")
	case o.owned:
		return gc.Keep("owned")
	case decision.By != policy.Defaults:
		return gc.Keep(decision.Reason)
	case !marked:
		return gc.Keep(reasonMarked)
	}
	return gc.Remove(reasonNodeGone)
}

// refusal returns why a sweep looks like a mistake, or nothing.
func refusal(nodes, objects, stale, maxStalePercent int) string {
	switch {
	case nodes == 0:
		return "the cluster has no Nodes"
	case maxStalePercent > 0 && stale > fewStale && stale*100 > objects*maxStalePercent:
		return fmt.Sprintf("%d of %d objects have no Node, which is more than maxStalePercent (%d)",
			stale, objects, maxStalePercent)
	}
	return ""
}
