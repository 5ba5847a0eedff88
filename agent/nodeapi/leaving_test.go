package nodeapi

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/test/program"
)

func TestTheSignsOfANodesRemoval(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/nodes" || r.URL.Query().Get("fieldSelector") != "metadata.name=node-1" {
			t.Errorf("it asks for %s", r.URL)
		}
		_, _ = io.WriteString(w, `{"type": "ADDED", "object": {"spec": {"taints": [{"key": "dedicated"}]}}}
{"type": "MODIFIED", "object": {"spec": {"unschedulable": true}}}
{"type": "MODIFIED", "object": {"spec": {"taints": [{"key": "karpenter.sh/disrupted"}]}}}
{"type": "MODIFIED", "object": {"metadata": {"deletionTimestamp": "2026-01-02T03:04:05Z"}}}
{"type": "DELETED", "object": {}}
{"type": "ERROR", "object": {"kind": "Status", "code": 410}}`)
	}))
	defer server.Close()
	client, err := New(&rest.Config{Host: server.URL}, "node-1", slog.New(slog.DiscardHandler), NewMetrics(nil))
	program.Must(t, err)
	var got []string
	program.Must(t, client.WatchRemoval(t.Context(), func(signs string) { got = append(got, signs) }))
	if want := []string{"", "cordoned", "tainted karpenter.sh/disrupted", "being deleted", "being deleted"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
