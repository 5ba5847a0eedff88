// Package client owns the plugin's calls to the log API, through the API server.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/logapi"
)

// Client is a logapi.Source.
type Client struct {
	http   *http.Client
	server *url.URL
	// nodeTimeout is how long the log API waits for a silent node.
	nodeTimeout time.Duration
}

// New returns a client. It makes no request.
func New(config *rest.Config, nodeTimeout time.Duration) (*Client, error) {
	config = rest.CopyConfig(config)
	config.DisableCompression = true
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(config)
	return &Client{http: client, server: server, nodeTimeout: nodeTimeout}, err
}

// Find implements logapi.Source.
func (c *Client) Find(ctx context.Context, selection logapi.Selection) (found logapi.Found, err error) {
	body, err := c.ask(ctx, logapi.Find, selection.Namespace, selection.Values())
	if err != nil {
		return found, err
	}
	defer body.Close()
	found.Summary, err = logapi.ReadItems(body, logapi.KindPod, func(pod logapi.Pod) { found.Pods = append(found.Pods, pod) })
	return found, err
}

// Read implements logapi.Source.
func (c *Client) Read(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
	return c.ask(ctx, logapi.Read, request.Namespace, request.Values())
}

// Changes implements logapi.Source.
func (c *Client) Changes(ctx context.Context, selection logapi.Selection, changed func(node string)) error {
	body, err := c.ask(ctx, logapi.Changes, selection.Namespace, selection.Values())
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

// Doctor has each node check itself, or only the one named.
func (c *Client) Doctor(ctx context.Context, node string) (checkups []logapi.DoctorReport, summary logapi.Summary, err error) {
	body, err := c.ask(ctx, logapi.Doctor, "", logapi.Selection{Node: node}.Values())
	if err != nil {
		return nil, summary, err
	}
	defer body.Close()
	summary, err = logapi.ReadItems(body, logapi.KindDoctorReport, func(checkup logapi.DoctorReport) { checkups = append(checkups, checkup) })
	return checkups, summary, err
}

// Disks asks what fills each node's disk, or only that of the one named.
func (c *Client) Disks(ctx context.Context, node string) (disks []logapi.NodeDisk, summary logapi.Summary, err error) {
	body, err := c.ask(ctx, logapi.Disks, "", logapi.Selection{Node: node}.Values())
	if err != nil {
		return nil, summary, err
	}
	defer body.Close()
	summary, err = logapi.ReadItems(body, logapi.KindDisk, func(disk logapi.NodeDisk) { disks = append(disks, disk) })
	return disks, summary, err
}

func (c *Client) ask(ctx context.Context, question logapi.Route, namespace string, values url.Values) (io.ReadCloser, error) {
	values.Set("nodeTimeout", c.nodeTimeout.String())
	response, err := c.get(ctx, question.Path(namespace), values)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal, ours := logapi.ReadError(response)
	if ours {
		return nil, refusal
	}
	return nil, c.explain(ctx, refusal)
}

func (c *Client) get(ctx context.Context, path string, values url.Values) (*http.Response, error) {
	address := c.server.JoinPath(path)
	address.RawQuery = values.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("the API server at %s: %w", c.server.Host, failure.Err)
	}
	return response, err
}

// explain words a refusal of the API server's own. Without the log API, most users get Forbidden and not NotFound.
func (c *Client) explain(ctx context.Context, refusal *logapi.StatusError) error {
	switch refusal.Code {
	case http.StatusUnauthorized:
		return logapi.Errorf(refusal.Code, "you must be logged in to the server: %s", refusal)
	case http.StatusServiceUnavailable, http.StatusBadGateway:
		const advice = "an administrator can see why with: kubectl describe apiservice " + logapi.APIService
		return logapi.Errorf(refusal.Code, "sweepd's log API does not answer (%s); %s", refusal, advice)
	}
	discovery, err := c.get(ctx, logapi.Root, nil)
	if err != nil {
		return refusal
	}
	defer discovery.Body.Close()
	if discovery.StatusCode == http.StatusNotFound {
		const advice = "an administrator can turn it on with the chart's value logAPI.enabled=true"
		return logapi.Errorf(http.StatusNotFound, "sweepd's log API is off in this cluster; %s", advice)
	}
	return refusal
}
