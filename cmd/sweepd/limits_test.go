package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

// kubeconfigOfAnOutage returns the flag for an API server that answers every request with 503.
func kubeconfigOfAnOutage(h *host) string {
	return kubeconfigOf(h, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
}

// kubeconfigOf returns the flag for an API server with those answers.
func kubeconfigOf(h *host, answer http.HandlerFunc) string {
	server := httptest.NewServer(answer)
	h.Cleanup(server.Close)
	path := filepath.Join(h.dir, "kubeconfig")
	program.Must(h, os.WriteFile(path, fmt.Appendf(nil, `
clusters: [{name: a, cluster: {server: %q}}]
contexts: [{name: a, context: {cluster: a}}]
current-context: a`, server.URL), 0o600))
	return "--kubeconfig " + path
}

func TestWithoutCredentialsTheLimitsAreTheDefaults(t *testing.T) {
	agent := newHost(t, "containerLogMaxFiles: 7").agent("")
	size := agent.Metric("sweepd_effective_limit", `setting="containerLogMaxSize"`, `source="default"`)
	files := agent.Metric("sweepd_effective_limit", `setting="containerLogMaxFiles"`, `source="setting"`)
	if size != 10<<20 || files != 7 {
		t.Errorf("the limits are %g and %g", size, files)
	}
}

func TestNothingIsDroppedWhileALimitIsUnknown(t *testing.T) {
	h := newHost(t, "containerLogMaxSize: 64Ki")
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	agent, _ := h.start("agent " + kubeconfigOfAnOutage(h))
	agent.Log.Await(t, "maxFilesSource=unknown")
	h.fill(c, 8)
	if dropped := agent.Metric("sweepd_dropped_bytes_total"); dropped > 0 {
		t.Errorf("%g bytes were dropped", dropped)
	}
	if _, err := program.Get(agent.URL() + "/readyz"); err == nil || !strings.Contains(err.Error(), "kubelet's limits") {
		t.Errorf("/readyz: %v", err)
	}

	h.configure("containerLogMaxSize: 64Ki\ncontainerLogMaxFiles: 2")
	agent.AwaitReady()
	agent.AwaitMetric(1, "sweepd_dropped_bytes_total")
}

func TestAnAccountWithoutItsNamespaceIsRefused(t *testing.T) {
	h := newHost(t, "")
	_, message := h.run(2, "agent --kubelet-service-account configz "+kubeconfigOfAnOutage(h))
	if !strings.Contains(message, `NAMESPACE/NAME, not "configz"`) {
		t.Error(message)
	}
}

func TestStatusShowsThatTheLimitsAreUnknown(t *testing.T) {
	h := newHost(t, "")
	h.runtime.Run(embedded.Spec{Pod: "web"}).Print(1000)
	status, _ := h.run(0, "status "+kubeconfigOfAnOutage(h))
	if !strings.Contains(status, "containerLogMaxSize unknown, containerLogMaxFiles unknown: ") || !strings.Contains(status, "Ki/?") {
		t.Error(status)
	}
}

func TestAPodsLimitsAreLiveWithoutCollectionAndReports(t *testing.T) {
	h := newHost(t, "containerLogMaxSize: 10Mi\ncontainerLogMaxFiles: 5\ngc: {interval: 0s}\nreport: {interval: 0s}")
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	annotated := make(chan struct{})
	kubeconfig := kubeconfigOf(h, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if !r.URL.Query().Has("watch") {
			fmt.Fprint(w, `{"kind": "PodList"}`)
			return
		}
		select {
		case <-annotated:
			fmt.Fprint(w, `{"type": "MODIFIED", "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {
				"namespace": "default", "name": "web", "uid": "uid-web", "annotations": {"sweepd.io/log-max-size": "256Ki"}}}}`)
			w.(http.Flusher).Flush()
		case <-r.Context().Done():
		}
		<-r.Context().Done()
	})
	agent := h.agent(kubeconfig)
	agent.AwaitMetric(1, "sweepd_agent_active")
	close(annotated)
	c.Fill(t, 256<<10, 1)
}
