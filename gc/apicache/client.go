// Package apicache owns the controllers' view of the API server: finding a
// resource by name, keeping a trimmed copy of its objects, and reporting and
// retrying a resource that is missing, broken or forbidden.
package apicache

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const callTimeout = 30 * time.Second

// Clients are the ways to the API server. None throttles its calls: the
// delete budget and the number of workers do.
type Clients struct {
	Typed    kubernetes.Interface
	Metadata metadata.Interface
	Dynamic  dynamic.Interface
	// Only is the one namespace that a Cache reads, or empty for all.
	Only string
}

// Client is the connection to the API server. Each of its calls ends within 30 seconds.
type Client struct {
	Clients
	// streams has no timeout, which would cut watches short.
	streams Clients
	log     *slog.Logger
	metrics *Metrics
	// controller labels the metrics.
	controller string
}

// NewClient returns a client, without calling the API server.
func NewClient(config *rest.Config, log *slog.Logger, metrics *Metrics) (*Client, error) {
	calls, callsErr := newClients(config, callTimeout)
	streams, streamsErr := newClients(config, 0)
	if err := cmp.Or(callsErr, streamsErr); err != nil {
		return nil, fmt.Errorf("set up the API client: %w", err)
	}
	return &Client{Clients: calls, streams: streams, log: log, metrics: metrics}, nil
}

// In returns a client with the same connection, whose caches read one namespace, or all if that is empty.
// With a namespace they can only Load.
func (c *Client) In(namespace string) *Client {
	limited := *c
	limited.Only, limited.streams.Only = namespace, namespace
	return &limited
}

func newClients(config *rest.Config, timeout time.Duration) (Clients, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS = timeout, -1
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return meteredTransport{next} })
	typed, typedErr := kubernetes.NewForConfig(config)
	partial, partialErr := metadata.NewForConfig(config)
	whole, wholeErr := dynamic.NewForConfig(config)
	return Clients{Typed: typed, Metadata: partial, Dynamic: whole}, cmp.Or(typedErr, partialErr, wholeErr)
}
