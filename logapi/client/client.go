// Package client makes the plugin's calls to the log API, through the API server.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/sweepd/sweepd/logapi"
)

// Client is a logapi.Source.
type Client struct {
	// Core reads Kubernetes' own objects, with the user's rights.
	Core   corev1client.CoreV1Interface
	mapper meta.RESTMapper
	// nodeTimeout is how long the log API waits for a silent node.
	nodeTimeout time.Duration
}

// New returns a client. It makes no request.
func New(config *rest.Config, nodeTimeout time.Duration) (*Client, error) {
	config = rest.CopyConfig(config)
	config.DisableCompression = true
	config.QPS = -1 // Each container is a request, and the log API has limits of its own.
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	types, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(types)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	return &Client{Core: core, mapper: mapper, nodeTimeout: nodeTimeout}, nil
}

// Find implements logapi.Source.
func (c *Client) Find(ctx context.Context, selection logapi.Selection) (logapi.Found, error) {
	body, err := c.stream(ctx, logapi.Find, selection.Namespace, selection.Values())
	if err != nil {
		return logapi.Found{}, err
	}
	defer body.Close()
	return logapi.ReadPods(body)
}

// Doctor has each node check itself, or only the one named.
func (c *Client) Doctor(ctx context.Context, node string) ([]logapi.DoctorReport, logapi.Summary, error) {
	return list[logapi.DoctorReport](ctx, c, logapi.Doctor, logapi.KindDoctorReport, logapi.Selection{Node: node})
}

// Disks asks what fills each node's disk, or only that of the one named.
func (c *Client) Disks(ctx context.Context, node string) ([]logapi.NodeDisk, logapi.Summary, error) {
	return list[logapi.NodeDisk](ctx, c, logapi.Disks, logapi.KindDisk, logapi.Selection{Node: node})
}

func list[T logapi.DoctorReport | logapi.NodeDisk](
	ctx context.Context, c *Client, route logapi.Route, kind logapi.Kind, selection logapi.Selection,
) (items []T, summary logapi.Summary, err error) {
	body, err := c.stream(ctx, route, selection.Namespace, selection.Values())
	if err != nil {
		return nil, summary, err
	}
	defer body.Close()
	summary, err = logapi.ReadItems(body, kind, func(item T) { items = append(items, item) })
	return items, summary, err
}

// Read implements logapi.Source.
func (c *Client) Read(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
	return c.stream(ctx, logapi.Read, request.Namespace, request.Values())
}

// Changes implements logapi.Source.
func (c *Client) Changes(ctx context.Context, selection logapi.Selection, changed func(node string)) error {
	body, err := c.stream(ctx, logapi.Changes, selection.Namespace, selection.Values())
	if err != nil {
		return err
	}
	defer body.Close()
	for frames := logapi.NewSmallDecoder(body); ; {
		frame, err := frames.Next()
		if err != nil {
			return err
		}
		if frame.Kind == logapi.KindChange {
			changed(string(frame.Body))
		}
	}
}

func (c *Client) stream(ctx context.Context, route logapi.Route, namespace string, values url.Values) (io.ReadCloser, error) {
	request := c.Core.RESTClient().Get().AbsPath(route.Path(namespace)).Param("nodeTimeout", c.nodeTimeout.String())
	for name := range values {
		request.Param(name, values.Get(name))
	}
	ctx, cancel := context.WithCancel(ctx)
	body, err := request.Stream(ctx)
	if err == nil {
		// The log API gives up on a silent node first.
		return watchedBody{ReadCloser: body, limit: 2*c.nodeTimeout + logapi.HeartbeatInterval, cancel: cancel}, nil
	}
	defer cancel()
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return nil, c.explain(ctx, refusal)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("the API server at %s: %w", request.URL().Host, failure.Err)
	}
	return nil, err
}

// explain words a refusal of the API server's own. Without the log API, most users get Forbidden and not NotFound.
func (c *Client) explain(ctx context.Context, refusal *apierrors.StatusError) error {
	switch code := int(refusal.Status().Code); {
	case apierrors.HasStatusCause(refusal, logapi.OwnCause):
		return logapi.Errorf(code, "%v", refusal)
	case code == http.StatusUnauthorized:
		return logapi.Errorf(code, "you must be logged in to the server: %v", refusal)
	case code == http.StatusServiceUnavailable || code == http.StatusBadGateway:
		const advice = "an administrator can see why with: kubectl describe apiservice " + logapi.APIService
		return logapi.Errorf(code, "sweepd's log API does not answer (%v); %s", refusal, advice)
	case apierrors.IsNotFound(c.Core.RESTClient().Get().AbsPath(logapi.Root).Do(ctx).Error()):
		const advice = "an administrator can turn it on with the chart's value logAPI.enabled=true"
		return logapi.Errorf(http.StatusNotFound, "sweepd's log API is off in this cluster; %s", advice)
	default:
		return logapi.Errorf(code, "%v", refusal)
	}
}
