package apicache

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/test/program"
)

// TestCacheComesThroughFaults scripts the answers, since a real API server cannot be made to give them in order.
func TestCacheComesThroughFaults(t *testing.T) {
	type answer struct {
		query  string // Must be part of the request's.
		status int
		body   string
	}
	item := func(name string) string {
		return `{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":{"name":"` + name + `","resourceVersion":"6"}}`
	}
	page := func(metadata, name string) string {
		return `{"kind":"PartialObjectMetadataList","apiVersion":"meta.k8s.io/v1","metadata":` + metadata + `,"items":[` + item(name) + `]}`
	}
	answers := make(chan answer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/api/v1" {
			fmt.Fprint(w, `{"kind":"APIResourceList","resources":[{"name":"configmaps","kind":"ConfigMap","shortNames":["cm"]}]}`)
			return
		}
		select {
		case <-r.Context().Done():
		case next := <-answers:
			if !strings.Contains(r.URL.RawQuery, next.query) {
				t.Errorf("got the request %s, want %s", r.URL, next.query)
			}
			w.WriteHeader(next.status)
			fmt.Fprint(w, next.body)
		}
	}))
	defer server.Close()
	client, err := NewClient(&rest.Config{Host: server.URL}, slog.New(slog.DiscardHandler), NewMetrics(nil))
	program.Must(t, err)
	if _, err := client.Resolve(t.Context(), "cm"); err == nil || !strings.HasSuffix(err.Error(), "did you mean configmaps") || unreachable(err) {
		t.Errorf("a short name gives %v", err)
	}

	changes := make(chan string, 10)
	cache := New(client, Options[*metav1.PartialObjectMetadata, string]{
		Resource: "configmaps",
		Trim:     func(resource Resource, _ *metav1.PartialObjectMetadata) *string { return &resource.Kind },
		OnChange: func(key Key, before, after *string) {
			changes <- fmt.Sprint(key.Name, " ", before != nil, " ", after != nil)
		},
	})
	if cache.Ready() == nil {
		t.Error("ready before the first listing")
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { cache.Run(ctx) })

	answers <- answer{"limit=50", http.StatusForbidden, ""}
	answers <- answer{"limit=50", http.StatusOK, page(`{"continue":"more"}`, "a")}
	if available := testutil.ToFloat64(client.metrics.available); available != 0 || cache.Synced() || cache.Ready() != nil {
		t.Errorf("after a refusal: available %g, synced %t, ready %v", available, cache.Synced(), cache.Ready())
	}
	answers <- answer{"continue=more", http.StatusOK, page(`{"resourceVersion":"5"}`, "b")}
	answers <- answer{"resourceVersion=5", http.StatusOK, `{"type":"DELETED","object":` + item("a") + `}`}
	answers <- answer{"resourceVersion=6", http.StatusOK, `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}`}
	answers <- answer{"limit=50", http.StatusOK, page(`{"resourceVersion":"9"}`, "c")}
	if available := testutil.ToFloat64(client.metrics.available); available != 1 {
		t.Error("a watch that expired was reported as a fault")
	}
	answers <- answer{"resourceVersion=9", http.StatusOK, ""}

	var got []string
	for len(changes) > 0 {
		got = append(got, <-changes)
	}
	if want := []string{"a false true", "b false true", "a true false", "c false true", "b true false"}; !slices.Equal(got, want) {
		t.Errorf("got the changes %q, want %q", got, want)
	}
}
