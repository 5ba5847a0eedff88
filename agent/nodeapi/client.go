// Package nodeapi owns the agent's few requests to the API server: reading its
// node's pods, and writing its report and Events. It uses client-go's REST
// client and reflector with small structs of its own, since the typed clients
// would double the memory of every agent.
package nodeapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/internal/version"
)

// attemptTimeout bounds each attempt at a request, and not the wait that a Retry-After asks for between two.
const attemptTimeout = 30 * time.Second

// Client speaks for one node. It is safe for concurrent use.
type Client struct {
	node string
	// requests has a timeout, and watches has none.
	requests, watches *rest.RESTClient
	problems          *problems
}

// New returns a client. It makes no request.
func New(config *rest.Config, node string, log *slog.Logger, metrics *Metrics) (*Client, error) {
	core := schema.GroupVersion{Version: "v1"}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(core.WithKind("Pod"), &Pod{})
	scheme.AddUnversionedTypes(core, &metav1.Status{})

	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &core
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.UserAgent = "sweepd/" + version.String()
	config.DisableCompression = true // It would cost the server more than the few bytes are worth.
	config.QPS = -1                  // The callers have their own limits.
	// An older CRD answers each write of the report with a warning about its newer fields.
	config.WarningHandlerWithContext = rest.NoWarnings{}

	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("the API server's credentials: %w", err)
	}
	counted := countingTransport{next: transport, requests: metrics.requests}
	requests, requestsErr := rest.RESTClientForConfigAndClient(config, &http.Client{Transport: counted, Timeout: attemptTimeout})
	watches, watchesErr := rest.RESTClientForConfigAndClient(config, &http.Client{Transport: counted})
	if requestsErr != nil || watchesErr != nil {
		return nil, fmt.Errorf("the API server's address: %w", cmp.Or(requestsErr, watchesErr))
	}
	problems := &problems{log: log, gauge: metrics.problem, reasons: map[string]string{}}
	return &Client{node: node, requests: requests, watches: watches, problems: problems}, nil
}

// request starts a request. Its timeout would otherwise cover all attempts together.
func (c *Client) request(method string) *rest.Request { return c.requests.Verb(method).Timeout(0) }

// operation labels a request in metrics and errors.
type operation struct{ verb, resource string }

func (o operation) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", o.verb, o.resource, err)
}

// metadataJSON is an answer of which only the metadata matters.
type metadataJSON struct {
	Metadata metav1.ObjectMeta
}

// read makes a request and decodes its answer.
func read[T any](ctx context.Context, op operation, request *rest.Request, answer *T) error {
	result := request.Do(withOperation(ctx, op))
	if err := result.Error(); err != nil {
		return op.wrap(err)
	}
	body, _ := result.Raw() // Its error is the one above.
	return op.wrap(json.Unmarshal(body, answer))
}

// send makes a request with an object, and decodes its answer.
func send[T, U any](ctx context.Context, op operation, request *rest.Request, object T, answer *U) error {
	body, err := json.Marshal(object)
	if err != nil {
		return op.wrap(err)
	}
	// As bytes, since client-go does not retry a body that it cannot read twice.
	return read(ctx, op, request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body), answer)
}

// codeOf returns the HTTP status behind err, or zero.
func codeOf(err error) int {
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return int(refused.Status().Code)
	}
	return 0
}

// nodeUID fails unless the cluster has this node. That catches a wrong name and a wrong cluster.
func (c *Client) nodeUID(ctx context.Context) (types.UID, error) {
	const onlyMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	var node metadataJSON
	request := c.request(http.MethodGet).Resource("nodes").Name(c.node).SetHeader("Accept", onlyMetadata)
	err := read(ctx, operation{"get", "nodes"}, request, &node)
	return node.Metadata.UID, c.problems.track(ctx, "nodes", err)
}
