package nodeapi

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/cri"
)

// ContainerIDs returns the runs that the pod's status names, current and previous.
func (p *Pod) ContainerIDs() (ids []string) {
	add := func(uri string) {
		if _, id, _ := strings.Cut(uri, "://"); id != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	for _, statuses := range [][]containerStatusJSON{p.Status.ContainerStatuses, p.Status.InitContainerStatuses, p.Status.EphemeralContainerStatuses} {
		for _, status := range statuses {
			add(status.ContainerID)
			add(status.State.Terminated.ContainerID)
			add(status.LastState.Terminated.ContainerID)
		}
	}
	return ids
}

// ListPods reads the node's pods, and fails if the cluster has no such node. It asks for no pages, since a node has few pods.
func (c *Client) ListPods(ctx context.Context, resourceVersion string) (*PodList, error) {
	if _, err := c.nodeUID(ctx); err != nil {
		return nil, err
	}
	list, err := listPods(ctx, c.onThisNode(c.request(http.MethodGet)).Param("resourceVersion", resourceVersion))
	if err != nil {
		return nil, c.problems.track(ctx, "pods", err)
	}
	return list, nil
}

// WatchPods watches the node's pods. The objects of its events are *Pod.
func (c *Client) WatchPods(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	op := operation{"watch", "pods"}
	changes, err := c.onThisNode(c.watches.Get()).
		Param("watch", "true").
		Param("allowWatchBookmarks", "true").
		Param("resourceVersion", options.ResourceVersion).
		Param("timeoutSeconds", strconv.FormatInt(*options.TimeoutSeconds, 10)).
		Watch(withOperation(ctx, op))
	if codeOf(err) == http.StatusGone {
		return nil, err // A new listing mends it.
	}
	return changes, c.problems.track(ctx, "pods", op.wrap(err))
}

// PodsNamedLike reads, past every cache, the pod of that name on whichever node.
// It lists, since an empty list says "no such pod" and a 404 could be any proxy's.
func (c *Client) PodsNamedLike(ctx context.Context, pod cri.Pod) (*PodList, error) {
	return listPods(ctx, selectPods(c.request(http.MethodGet).Namespace(pod.Namespace), "metadata.name", pod.Name))
}

func (c *Client) onThisNode(request *rest.Request) *rest.Request {
	return selectPods(request, "spec.nodeName", c.node)
}

func selectPods(request *rest.Request, field, value string) *rest.Request {
	return request.Resource("pods").Param("fieldSelector", fields.OneTermEqualSelector(field, value).String())
}

func listPods(ctx context.Context, request *rest.Request) (*PodList, error) {
	op := operation{"list", "pods"}
	body, err := request.Stream(withOperation(ctx, op))
	if err != nil {
		return nil, op.wrap(err)
	}
	defer body.Close()
	list, err := decodePodList(body)
	return list, op.wrap(err)
}
