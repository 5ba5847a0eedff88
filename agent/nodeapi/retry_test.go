package nodeapi

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/test/program"
)

// A real API server cannot be made to throttle one chosen request.
func TestEveryRequestHonoursRetryAfter(t *testing.T) {
	// Longer than any first backoff of the client's own.
	const retryAfter = 3 * time.Second
	calls := map[operation]func(context.Context, *Client) error{
		{"get", "nodes"}: func(ctx context.Context, c *Client) error {
			_, err := c.nodeUID(ctx)
			return err
		},
		{"list", "pods"}: func(ctx context.Context, c *Client) error {
			_, err := c.PodsNamedLike(ctx, cri.Pod{Namespace: "ns", Name: "web"})
			return err
		},
		{"create", "events"}: func(ctx context.Context, c *Client) error {
			return c.createEvent(ctx, gc.Event{Reason: "Test"}, time.Now())
		},
		{"create", reports}: func(ctx context.Context, c *Client) error { return c.SaveReport(ctx, &Report{}) },
		{"watch", "pods"}: func(ctx context.Context, c *Client) error {
			changes, err := c.WatchPods(ctx, metav1.ListOptions{TimeoutSeconds: new(int64(60))})
			if err == nil {
				changes.Stop()
			}
			return err
		},
	}
	var all sync.WaitGroup
	defer all.Wait()
	for op, call := range calls {
		var mu sync.Mutex
		var times []time.Time
		var bodies []string
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			watches := r.URL.Query().Has("watch")
			mu.Lock()
			chosen := strings.Contains(r.URL.Path, op.resource) && watches == (op.verb == "watch")
			if chosen {
				times, bodies = append(times, time.Now()), append(bodies, string(body))
			}
			refused := chosen && len(times) == 1
			mu.Unlock()
			w.Header().Set("Content-Type", "application/json")
			switch {
			case refused:
				w.Header().Set("Retry-After", "3")
				w.WriteHeader(http.StatusTooManyRequests)
			case watches:
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			default:
				_, _ = io.WriteString(w, `{"kind": "PodList"}`)
			}
		}))
		t.Cleanup(server.Close)
		metrics := NewMetrics(nil)
		client, err := New(&rest.Config{Host: server.URL}, "node-a", slog.New(slog.DiscardHandler), metrics)
		program.Must(t, err)
		all.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			err := call(ctx, client)
			mu.Lock()
			defer mu.Unlock()
			if err != nil || len(times) != 2 || times[1].Sub(times[0]) < retryAfter || bodies[0] != bodies[1] {
				t.Errorf("%v: %v, after requests at %v with %q", op, err, times, bodies)
			}
			for _, code := range []string{"429", "200"} {
				if got := testutil.ToFloat64(metrics.requests.WithLabelValues(op.verb, op.resource, code)); got != 1 {
					t.Errorf("%v: %g requests were counted as %s", op, got, code)
				}
			}
		})
	}
}
