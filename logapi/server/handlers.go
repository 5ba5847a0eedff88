package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/sweepd/sweepd/logapi"
)

const (
	maxNodeTimeout = time.Minute
	slotWait       = 5 * time.Second
)

// handlers answer callers whom the API server has vouched for.
type handlers struct {
	access            access
	directory         *directory
	history           *nodeHistory
	agents            agents
	pods              corev1client.PodsGetter
	streams, searches *logapi.Quota
	// storage is nil without a bucket.
	storage *storage
}

// call is one request. Nothing of it reaches an agent but what was parsed and checked.
type call struct {
	w      http.ResponseWriter
	caller user.Info
	// namespace is empty for all.
	namespace   string
	nodeTimeout time.Duration
}

// account returns whom the call counts against.
func (c call) account() logapi.Caller {
	return logapi.Caller{User: c.caller.GetName(), Namespace: c.namespace}
}

func (c call) agentRequest(route logapi.Route, values url.Values) agentRequest {
	return agentRequest{route: route, caller: c.account(), values: values, timeout: c.nodeTimeout}
}

// answer returns an error only before it has begun to answer.
func (h *handlers) answer(w http.ResponseWriter, r *http.Request, caller user.Info) error {
	ctx, namespace, values := r.Context(), r.PathValue("namespace"), r.URL.Query()
	c := call{w: w, caller: caller, namespace: namespace, nodeTimeout: logapi.DefaultNodeTimeout}
	if timeout, err := time.ParseDuration(values.Get("nodeTimeout")); err == nil && timeout > 0 {
		c.nodeTimeout = min(timeout, maxNodeTimeout)
	}
	release, ok := h.streams.Acquire(ctx, c.account(), slotWait)
	if !ok {
		return logapi.Errorf(http.StatusTooManyRequests,
			"the log API serves at most %d containers' logs at once, and at most %d to one user; ask for fewer, or have logAPI.maxStreams raised",
			h.streams.Total, h.streams.PerUser())
	}
	defer release()

	route := logapi.Route(r.PathValue("route"))
	if route == logapi.Read {
		request, err := logapi.ParseRequest(namespace, values)
		if err != nil {
			return logapi.Errorf(http.StatusBadRequest, "%v", err)
		}
		return h.read(ctx, c, request)
	}
	switch selection, err := logapi.ParseSelection(namespace, values); {
	case err != nil:
		return logapi.Errorf(http.StatusBadRequest, "%v", err)
	case route == logapi.Find:
		return h.find(ctx, c, selection)
	case route == logapi.Changes:
		return h.changes(ctx, c, selection)
	case route == logapi.Doctor:
		return h.doctor(ctx, c, selection.Node)
	case route == logapi.Disks:
		return h.disks(ctx, c, selection.Node)
	}
	return logapi.Errorf(http.StatusNotFound, "the log API does not know this question; it may be older than the plugin")
}

func (h *handlers) read(ctx context.Context, c call, request logapi.Request) error {
	grant, err := h.access.authorizeLogs(ctx, c.caller, request.Selection())
	if err != nil {
		return err
	}
	if request.Follow {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, maxFollowTime)
		defer stop()
	}
	ctx, cancel := h.access.whileAuthorized(ctx, grant)
	defer cancel()
	request.NotBefore, request.Seam = grant.notBefore, nil

	ask := func(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
		return h.askForLines(ctx, c, request)
	}
	// The bucket does not tell apart the runs of a static pod that share a number.
	if h.storage != nil && request.Repeat == 0 {
		joined := &joinedRead{storage: h.storage, call: c, request: request, ask: ask}
		if err := joined.run(ctx); !errors.Is(err, errNoSeam) {
			return err
		}
	}
	frames, err := ask(ctx, request)
	if err != nil {
		return err
	}
	defer frames.Close()
	_, _ = io.Copy(logapi.StartAnswer(c.w), frames) // The caller notices that the last frame is missing.
	return nil
}

func (h *handlers) askForLines(ctx context.Context, c call, request logapi.Request) (io.ReadCloser, error) {
	agent, exists := h.directory.agentOf(request.Node)
	if !exists {
		return nil, h.noSuchNode(request.Node)
	}
	frames, err := h.agents.ask(ctx, agent, c.agentRequest(logapi.Read, request.Values()))
	if code := logapi.CodeOf(err); err != nil && code != http.StatusNotFound && code != http.StatusTooManyRequests {
		err = logapi.Errorf(http.StatusBadGateway, "%v", err)
	}
	return frames, err
}

func (h *handlers) noSuchNode(name string) error {
	for _, node := range h.history.deletedSince(time.Time{}) {
		if node.Name == name {
			return logapi.Errorf(http.StatusNotFound, "the node was deleted at %s, and its logs are out of reach", node.Deleted.Format(time.RFC3339))
		}
	}
	return logapi.Errorf(http.StatusNotFound, "there is no such node")
}
