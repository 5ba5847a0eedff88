package nodeapi

import (
	"context"
	"net/http"
	"time"
)

// Node is what the agent reads of its own Node.
type Node struct {
	Metadata struct {
		Labels map[string]string
	}
	Status struct {
		Addresses       []NodeAddress
		DaemonEndpoints struct {
			KubeletEndpoint struct{ Port uint16 }
		}
	}
}

// NodeAddress is an InternalIP, an ExternalIP or a name.
type NodeAddress struct {
	Type, Address string
}

// Node reads the agent's Node.
func (c *Client) Node(ctx context.Context) (Node, error) {
	var node Node
	request := c.request(http.MethodGet).Resource("nodes").Name(c.node).Param("resourceVersion", "0") // From the server's cache.
	err := read(ctx, operation{"get", "nodes"}, request, &node)
	return node, err
}

// tokenRequest is the part of authentication.k8s.io/v1's that the agent uses.
type tokenRequest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		ExpirationSeconds int64 `json:"expirationSeconds"`
	} `json:"spec"`
	Status struct {
		Token string `json:"token"`
	} `json:"status,omitzero"`
}

// Token returns a new token of a service account.
func (c *Client) Token(ctx context.Context, namespace, account string, lifetime time.Duration) (string, error) {
	asked := tokenRequest{APIVersion: "authentication.k8s.io/v1", Kind: "TokenRequest"}
	asked.Spec.ExpirationSeconds = int64(lifetime.Seconds())
	var answer tokenRequest
	request := c.request(http.MethodPost).Namespace(namespace).Resource("serviceaccounts").Name(account).SubResource("token")
	err := send(ctx, operation{"create", "serviceaccounts/token"}, request, asked, &answer)
	return answer.Status.Token, err
}

// IsRefusal reports whether the API server answered that the agent may not ask this, or that there is no such object.
func IsRefusal(err error) bool {
	code := codeOf(err)
	return code == http.StatusUnauthorized || code == http.StatusForbidden || code == http.StatusNotFound
}
