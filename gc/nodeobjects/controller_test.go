package nodeobjects

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/test/apistub"
	"github.com/sweepd/sweepd/test/gctest"
	"github.com/sweepd/sweepd/test/program"
)

// TestMarksEndWithTheWatchOfNodes scripts the server, since a real one cannot be made to expire a watch on cue.
func TestMarksEndWithTheWatchOfNodes(t *testing.T) {
	expire := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/api/v1":
			fmt.Fprint(w, `{"kind":"APIResourceList","resources":[{"name":"namespaces"},{"name":"nodes","kind":"Node"},{"name":"records","kind":"Record"}]}`)
		case r.URL.Query().Has("watch"):
			w.(http.Flusher).Flush()
			select {
			case <-r.Context().Done():
			case <-expire:
				fmt.Fprint(w, `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}`)
			}
		default:
			name := map[string]string{"/api/v1/nodes": "present", "/api/v1/records": "absent"}[r.URL.Path]
			fmt.Fprintf(w, `{"kind":"PartialObjectMetadataList","apiVersion":"meta.k8s.io/v1","items":[{"metadata":{"name":%q}}]}`, name)
		}
	}))
	defer server.Close()
	c := newController(t, &rest.Config{Host: server.URL}, gc.Options{}, time.Hour, "records")
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = c.Run(ctx) })

	awaitMark := func(want bool, otherwise string) {
		program.Eventually(t, 20*time.Second, func() error {
			if marked := c.sweepers[0].marks.count() > 0; marked != want {
				return errors.New(otherwise)
			}
			return nil
		})
	}
	awaitMark(true, "the first sweep left no mark")
	expire <- struct{}{}
	awaitMark(false, "the mark outlived a gap in which its Node may have returned")
}

func TestNoMarkOutlivesItsObject(t *testing.T) {
	cluster := apistub.Start(t,
		"{apiVersion: v1, kind: Node, metadata: {name: present}}",
		"{apiVersion: cilium.io/v2, kind: CiliumNode, metadata: {name: absent}}")
	c := newController(t, cluster.Config(), gc.Options{DryRun: true}, 20*time.Millisecond, "ciliumnodes.cilium.io")
	apistub.Run(t, c.Run)
	apistub.AwaitCount(t, "marks", 1, c.sweepers[0].marks.count)
	cluster.Delete("CiliumNode", "absent")
	apistub.AwaitCount(t, "marks", 0, c.sweepers[0].marks.count)
}

func newController(t *testing.T, api *rest.Config, options gc.Options, interval time.Duration, resource string) *Controller {
	settings := config.NodeObjects{Interval: units.Duration(interval), Resources: []config.NodeResource{{Resource: resource}}}
	return New(config.Controller{NodeObjects: settings}, gctest.Shared(t, api, options), NewMetrics(nil))
}

func (m *marks) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.byNode)
}
