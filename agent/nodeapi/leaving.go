package nodeapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
)

// watchTime ends a watch whose connection has died unnoticed.
const watchTime = 30 * time.Minute

// removalTaints start the keys of the taints that autoscalers and clouds set before they remove a node.
var removalTaints = []string{
	"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupt", "aws-node-termination-handler/", "cloud.google.com/impending-node-termination",
	"node.kubernetes.io/out-of-service", "node.cloudprovider.kubernetes.io/shutdown",
}

// nodeEvent is what the agent reads of a change to its Node.
type nodeEvent struct {
	Type   watch.EventType
	Object struct {
		Metadata struct{ DeletionTimestamp string }
		Spec     struct {
			Unschedulable bool
			Taints        []struct{ Key string }
		}
	}
}

// signsOfRemoval is empty for a node that stays.
func (e nodeEvent) signsOfRemoval() string {
	var signs []string
	if e.Object.Spec.Unschedulable {
		signs = append(signs, "cordoned")
	}
	for _, taint := range e.Object.Spec.Taints {
		if slices.ContainsFunc(removalTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }) {
			signs = append(signs, "tainted "+taint.Key)
		}
	}
	if e.Type == watch.Deleted || e.Object.Metadata.DeletionTimestamp != "" {
		signs = append(signs, "being deleted")
	}
	return strings.Join(signs, ", ")
}

// WatchRemoval reports the signs that the node is about to go, at first and after each change to it, until the watch ends.
func (c *Client) WatchRemoval(ctx context.Context, report func(signs string)) error {
	op := operation{"watch", "nodes"}
	limited, cancel := context.WithTimeout(withOperation(ctx, op), watchTime)
	defer cancel()
	request := c.watches.Get().Resource("nodes").Param("watch", "true").Param("resourceVersion", "0")
	body, err := request.Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", c.node).String()).Stream(limited)
	if err != nil {
		return op.wrap(err)
	}
	defer body.Close()
	for events := json.NewDecoder(body); ; {
		var event nodeEvent
		err := events.Decode(&event)
		if errors.Is(err, io.EOF) || limited.Err() != nil || event.Type == watch.Error {
			return nil
		} else if err != nil {
			return op.wrap(err)
		}
		report(event.signsOfRemoval())
	}
}

// NamespaceUID reads a namespace's UID.
func (c *Client) NamespaceUID(ctx context.Context, name string) (string, error) {
	var namespace metadataJSON
	err := read(ctx, operation{"get", "namespaces"}, c.request(http.MethodGet).Resource("namespaces").Name(name), &namespace)
	return string(namespace.Metadata.UID), err
}
