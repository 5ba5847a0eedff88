package server

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

const (
	// maxUnservedChecks bounds the listings of pods for nodes that have no agent.
	maxUnservedChecks = 32
	// namesakeTimeout is how long a node is waited for that can only have earlier pods of the same name.
	namesakeTimeout = time.Second
)

func (h *handlers) find(ctx context.Context, c call, selection logapi.Selection) error {
	grant, err := h.access.authorizeLogs(ctx, c.caller, selection)
	if err != nil {
		return err
	}
	all, unserved := h.directory.agents(selection.Node), 0
	for _, a := range all {
		if !a.address.IsValid() {
			unserved++
		}
	}
	s := search{grant: grant, node: selection.Node, agents: all}
	home := h.nodeOfNewest(ctx, selection)
	if home == "" {
		s.deletedNodes = slices.DeleteFunc(h.history.deletedSince(grant.notBefore), func(node logapi.DeletedNode) bool {
			return selection.Node != "" && node.Name != selection.Node
		})
	}
	asked := c.agentRequest(logapi.Find, selection.Values())
	ask := func(ctx context.Context, a agent, answer *logapi.Answer) (logapi.Summary, error) {
		return relay(ctx, h.agents, a, asked, answer, logapi.KindPod, func(pod *logapi.Pod) bool {
			pod.Node = a.node
			return selection.MatchesName(pod.Namespace, pod.Name) && !pod.Created.Before(grant.notBefore)
		})
	}
	s.visit = func(ctx context.Context, a agent, answer *logapi.Answer) (logapi.Summary, error) {
		switch {
		case home != "" && a.node != home:
			ctx, cancel := context.WithTimeout(ctx, namesakeTimeout)
			defer cancel()
			_, _ = ask(ctx, a, answer) // The answer is complete without this node.
			return logapi.Summary{}, nil
		case !a.address.IsValid() && unserved <= maxUnservedChecks && h.hasNoPod(ctx, selection, a.node):
			return logapi.Summary{}, nil
		}
		return ask(ctx, a, answer)
	}
	if h.storage != nil && !selection.NodesOnly {
		s.visitBucket = func(ctx context.Context, answer *logapi.Answer) logapi.Summary {
			summary, err := h.storage.findStored(ctx, c, selection, grant.notBefore, s.deletedNodes, answer)
			if err != nil && home != "" {
				summary.Notes = append(summary.Notes, clip.Message(err.Error())) // Reading fails if the node lacks lines.
			} else if err != nil {
				summary.Problems = []logapi.Problem{{Message: clip.Message(err.Error())}}
			}
			return summary
		}
	}
	return h.search(ctx, c, s)
}

// nodeOfNewest returns the node of the pod that the caller is going to read, if that pod exists and has started a container.
// Otherwise any node may have the newest pod of that name, and it returns nothing.
func (h *handlers) nodeOfNewest(ctx context.Context, selection logapi.Selection) string {
	if !selection.Newest || selection.Namespace == "" || selection.Pod == "" || selection.Owner.Name != "" {
		return ""
	}
	list, err := h.pods.Pods(selection.Namespace).List(ctx, listOptions(selection))
	if err != nil || len(list.Items) != 1 || !strings.HasPrefix(string(list.Items[0].UID), selection.NewestUID) {
		return ""
	}
	pod := list.Items[0]
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	started := slices.ContainsFunc(statuses, func(status corev1.ContainerStatus) bool { return status.ContainerID != "" })
	// A pod outlives its Node for a while.
	if _, exists := h.directory.agentOf(pod.Spec.NodeName); !started || !exists {
		return ""
	}
	return pod.Spec.NodeName
}

// hasNoPod reports whether a node is sure to run no pod of the selection.
func (h *handlers) hasNoPod(ctx context.Context, selection logapi.Selection, node string) bool {
	selection.Node = node
	options := listOptions(selection)
	options.ResourceVersion = "0"
	list, err := h.pods.Pods(selection.Namespace).List(ctx, options)
	return err == nil && !slices.ContainsFunc(list.Items, func(pod corev1.Pod) bool { return mayOwn(selection.Owner, pod.ObjectMeta) })
}

// namingKinds name their pods after themselves. An operator need not, and nor does a CronJob whose Job was started by hand.
var namingKinds = []string{"deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job"}

// mayOwn reports whether the owner, which may be blank, can be among the pod's.
func mayOwn(owner podinfo.Owner, pod metav1.ObjectMeta) bool {
	const prefixLength = 40 // A long owner's name is cut short in its pods' names.
	switch {
	case owner.Name == "":
		return true
	case !slices.Contains(namingKinds, strings.ToLower(owner.Kind)):
		return len(pod.OwnerReferences) > 0
	}
	adopted := slices.ContainsFunc(pod.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Name == owner.Name })
	return adopted || strings.HasPrefix(pod.Name, owner.Name[:min(len(owner.Name), prefixLength)])
}
