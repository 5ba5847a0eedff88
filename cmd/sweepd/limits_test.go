package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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

// keptByTheKubelet gives a container more files than a kubelet's defaults allow.
func (h *host) keptByTheKubelet(c *embedded.Container) (lines int) {
	for i := range 7 {
		lines = c.Print(1000)
		program.Must(h, os.Rename(c.Path, fmt.Sprintf("%s.20260101-12000%d", c.Path, i)))
		program.Must(h, c.Reopen())
	}
	return lines
}

func TestAKubeletThatCannotBeAskedKeepsItsHistory(t *testing.T) {
	h := newHost(t, "containerLogCompressDelay: 0s")
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	count := h.keptByTheKubelet(c)
	agent := h.agent("")
	agent.Log.Await(t, "Set containerLogMaxSize and containerLogMaxFiles")
	// Files are dropped before any is compressed.
	program.Eventually(t, time.Minute, func() error {
		_, err := os.Stat(c.Path + ".20260101-120005.gz")
		return err
	})
	output, _ := h.run(0, "logs default/web")
	wantWhole(t, "after the agent's start", output, count)
	if table, _ := h.run(1, "doctor"); !strings.Contains(table, "Set containerLogMaxSize and containerLogMaxFiles") {
		t.Error(table)
	}
	if table, _ := h.run(0, "status"); !strings.Contains(table, "/? ") {
		t.Error(table)
	}
}

func TestTheLimitsComeFromTheKubeletsFile(t *testing.T) {
	h := newHost(t, "")
	file := filepath.Join(h.dir, "kubelet.yaml")
	program.Must(t, os.WriteFile(file, []byte("kind: KubeletConfiguration\ncontainerLogMaxSize: 64Ki\ncontainerLogMaxFiles: 2"), 0o600))
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	agent := h.agent("--kubelet-config-file " + file)
	h.fill(c, 3)
	agent.AwaitMetric(1, "sweepd_dropped_bytes_total")
	agent.AwaitMetric(2, "sweepd_effective_limit", `setting="containerLogMaxFiles"`, `source="kubelet"`)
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
	// A lower limit does not apply while the log has lines from before it.
	program.Eventually(t, time.Minute, func() error {
		if limit := agent.Metric("sweepd_container_log_limit_bytes"); limit != 256<<10 {
			return fmt.Errorf("the limit is %.0f", limit)
		}
		return nil
	})
	c.Fill(t, 256<<10, 1)
}
