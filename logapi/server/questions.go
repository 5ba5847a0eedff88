package server

import (
	"context"
	"io"
	"net/http"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/sweepd/sweepd/logapi"
)

const (
	maxNodeTimeout = time.Minute
	slotWait       = 5 * time.Second
)

// questions answers callers whom the API server has vouched for.
type questions struct {
	access            access
	directory         *directory
	agents            agents
	pods              corev1client.PodsGetter
	streams, searches *logapi.Quota
}

// call is one request. Nothing of it reaches an agent but what was parsed and checked.
type call struct {
	w           http.ResponseWriter
	caller      user.Info
	nodeTimeout time.Duration
}

// answer returns an error only before it has begun to answer.
func (q *questions) answer(w http.ResponseWriter, r *http.Request, caller user.Info) error {
	ctx, namespace, values := r.Context(), r.PathValue("namespace"), r.URL.Query()
	c := call{w: w, caller: caller, nodeTimeout: logapi.DefaultNodeTimeout}
	if timeout, err := time.ParseDuration(values.Get("nodeTimeout")); err == nil && timeout > 0 {
		c.nodeTimeout = min(timeout, maxNodeTimeout)
	}
	release, ok := q.streams.Acquire(ctx, caller.GetName(), slotWait)
	if !ok {
		return logapi.Errorf(http.StatusTooManyRequests,
			"the log API serves at most %d containers' logs at once, and %d to one user; ask for fewer, or have logAPI.maxStreams raised",
			q.streams.Total, q.streams.Each)
	}
	defer release()

	question := logapi.Route(r.PathValue("question"))
	if question == logapi.Read {
		request, err := logapi.ParseRequest(namespace, values)
		if err != nil {
			return logapi.Errorf(http.StatusBadRequest, "%v", err)
		}
		return q.read(ctx, c, request)
	}
	switch selection, err := logapi.ParseSelection(namespace, values); {
	case err != nil:
		return logapi.Errorf(http.StatusBadRequest, "%v", err)
	case question == logapi.Find:
		return q.find(ctx, c, selection)
	case question == logapi.Changes:
		return q.changes(ctx, c, selection)
	case question == logapi.Doctor:
		return q.doctor(ctx, c, selection.Node)
	case question == logapi.Disks:
		return q.disks(ctx, c, selection.Node)
	}
	return logapi.Errorf(http.StatusNotFound, "the log API does not know this question; it may be older than the plugin")
}

func (q *questions) read(ctx context.Context, c call, request logapi.Request) error {
	grant, err := q.access.authorizeLogs(ctx, c.caller, request.Selection())
	if err != nil {
		return err
	}
	ctx, cancel := q.access.whileAuthorized(ctx, grant)
	defer cancel()
	request.NotBefore = grant.notBefore(request.Namespace)

	agent, exists := q.directory.agentOf(request.Node)
	if !exists {
		return logapi.Errorf(http.StatusNotFound, "there is no such node")
	}
	frames, err := q.agents.ask(ctx, agent, question{logapi.Read, request.Namespace, request.Values(), c.nodeTimeout})
	switch code := logapi.CodeOf(err); {
	case code == http.StatusNotFound || code == http.StatusTooManyRequests:
		return err
	case err != nil:
		return logapi.Errorf(http.StatusBadGateway, "%v", err)
	}
	defer frames.Close()
	_, _ = io.Copy(logapi.StartAnswer(c.w), frames) // The caller notices that the last frame is missing.
	return nil
}
