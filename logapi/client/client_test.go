package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
)

func newClient(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := New(&rest.Config{Host: server.URL}, time.Millisecond)
	program.Must(t, err)
	return client
}

// withOperator serves a cluster that has the type Workflow. The name of an object says what its status is.
func withOperator(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	name := strings.TrimPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name=")
	status, exists := map[string]string{
		"active":      `{"conditions": [{"type": "Failed", "status": "False"}]}`,
		"complete":    `{"completionTime": "2026-01-02T03:04:05Z"}`,
		"failed":      `{"conditions": [{"type": "Failed", "status": "True", "reason": "DeadlineExceeded", "message": "too long"}]}`,
		"finished":    `{"finishedAt": "2026-01-02T03:04:05Z"}`,
		"unscheduled": `{"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}`,
	}[name]
	switch r.URL.Path {
	case "/api":
		fmt.Fprint(w, `{"versions": []}`)
	case "/apis":
		fmt.Fprint(w, `{"groups": [{"name": "example.com", "versions": [{"groupVersion": "example.com/v1", "version": "v1"}]}]}`)
	case "/apis/example.com/v1":
		fmt.Fprint(w, `{"groupVersion": "example.com/v1", "resources": [
			{"name": "workflows", "singularName": "workflow", "kind": "Workflow", "shortNames": ["wf"], "namespaced": true}]}`)
	case "/apis/batch/v1/namespaces/ns/jobs", "/api/v1/namespaces/ns/pods", "/apis/example.com/v1/namespaces/ns/workflows":
		fmt.Fprintf(w, `{"items": [%s]}`, map[bool]string{true: `{"status": ` + status + `}`}[exists])
	default:
		http.Error(w, "no", http.StatusForbidden)
	}
}

func TestAnOperatorsTypeHasKubectlsSpellings(t *testing.T) {
	client := newClient(t, withOperator)
	for typed, want := range map[string]string{
		"wf": "workflow", "Workflow": "workflow", "workflows": "workflow", "workflows.example.com": "workflow",
		"workflows.v1.example.com": "workflow", "wf.example.com": "workflow", "deployments.v1.apps": "deployment", "removed": "as-typed",
	} {
		got, err := client.Resolve(t.Context(), logapi.Selection{Owner: podinfo.Owner{Kind: "as-typed", Name: "etl"}}, typed)
		if got.Owner.Kind != want || err != nil {
			t.Errorf("%s: got %q, %v", typed, got.Owner.Kind, err)
		}
	}
}

func TestAWorkloadIsDoneWhenItBringsNoMorePods(t *testing.T) {
	client := newClient(t, withOperator)
	workload := func(target string) (logapi.Workload, error) {
		typed, name, _ := strings.Cut(target, "/")
		return client.Workload(t.Context(), logapi.Selection{Namespace: "ns", Owner: podinfo.Owner{Name: name}}, typed)
	}
	for target, want := range map[string]logapi.Workload{
		"job/active":   {},
		"job/complete": {Done: true},
		"job/failed":   {Done: true, Cause: "DeadlineExceeded: too long"},
		"job/deleted":  {Done: true},
		"wf/active":    {},
		"wf/finished":  {Done: true},
		"/unscheduled": {Cause: "Unschedulable"},
		"jbo/active":   {Done: true, Cause: "the server has no type jbo"},
	} {
		if got, err := workload(target); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", target, got, err)
		}
	}
	if _, err := workload("deploy/web"); logapi.CodeOf(err) != http.StatusForbidden {
		t.Errorf("without the right: %v", err)
	}
}

func TestAnAnswerThatFallsSilentEnds(t *testing.T) {
	client := newClient(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	body, err := client.Read(t.Context(), logapi.Request{Namespace: "ns"})
	program.Must(t, err)
	defer body.Close()
	if _, err := io.ReadAll(body); !errors.Is(err, errSilent) {
		t.Errorf("got %v", err)
	}
}

func TestTheLogAPIsErrorsAreToldFromTheAPIServers(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"the agent is down": func(w http.ResponseWriter, _ *http.Request) {
			logapi.WriteError(w, logapi.Errorf(http.StatusBadGateway, "the agent is down"))
		},
		"sweepd's log API does not answer": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"sweepd's log API is off":          http.NotFound,
	} {
		if _, err := newClient(t, handler).Find(t.Context(), logapi.Selection{}); logapi.CodeOf(err) == 0 || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
