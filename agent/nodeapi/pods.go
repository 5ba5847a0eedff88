package nodeapi

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/cri"
)

// PodStatus is all that the agent keeps of what the API server says of a pod.
type PodStatus struct {
	// APIUID is the UID of the API's object, which for a static pod is its mirror.
	APIUID string
	// ContainerIDs are the runs that its status names, current and previous.
	ContainerIDs []string
}

// Pods are keyed by the UID of cri.Pod. A nil Pods means that nothing is known.
type Pods map[string]PodStatus

func (pods Pods) add(p *podJSON) {
	pod := PodStatus{APIUID: p.Metadata.UID}
	all := slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses, p.Status.EphemeralContainerStatuses)
	for _, status := range all {
		uris := []string{status.ContainerID, status.State.Terminated.ContainerID, status.LastState.Terminated.ContainerID}
		for _, uri := range uris {
			if _, id, _ := strings.Cut(uri, "://"); id != "" && !slices.Contains(pod.ContainerIDs, id) {
				pod.ContainerIDs = append(pod.ContainerIDs, id)
			}
		}
	}
	// Always under its own UID too, since anyone can write the annotations.
	pods[p.Metadata.UID] = pod
	if annotations := p.Metadata.Annotations; annotations.Mirror != "" {
		pods[cmp.Or(annotations.Hash, annotations.Mirror)] = pod
	}
}

// remove leaves a key that has since passed to a newer mirror.
func (pods Pods) remove(p *podJSON) {
	maps.DeleteFunc(pods, func(_ string, pod PodStatus) bool { return pod.APIUID == p.Metadata.UID })
}

// ListPods reads the node's pods as they are now.
func (c *Client) ListPods(ctx context.Context) (Pods, error) {
	if _, err := c.nodeUID(ctx); err != nil {
		return nil, err
	}
	list, err := listPods(ctx, c.onThisNode(c.request(http.MethodGet)))
	return list.pods(), c.problems.track(ctx, "pods", err)
}

// PodsNamedLike reads, past every cache, the pod of that name on whichever node.
// It lists, since an empty list says "no such pod" and a 404 could be any proxy's.
func (c *Client) PodsNamedLike(ctx context.Context, pod cri.Pod) (Pods, error) {
	list, err := listPods(ctx, selectPods(c.request(http.MethodGet).Namespace(pod.Namespace), "metadata.name", pod.Name))
	return list.pods(), err
}

func (c *Client) onThisNode(request *rest.Request) *rest.Request {
	return selectPods(request, "spec.nodeName", c.node)
}

func selectPods(request *rest.Request, field, value string) *rest.Request {
	return request.Resource("pods").Param("fieldSelector", fields.OneTermEqualSelector(field, value).String())
}

func listPods(ctx context.Context, request *rest.Request) (*podListJSON, error) {
	op := operation{"list", "pods"}
	body, err := request.Stream(withOperation(ctx, op))
	if err != nil {
		return nil, op.wrap(err)
	}
	defer body.Close()
	list, err := decodePodList(body)
	return list, op.wrap(err)
}
