package pods

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/test/program"
)

func TestTheWatchFollowsChangesAndKnowsWhenItIsLost(t *testing.T) {
	const mirror = `{"metadata": {"uid": %q, "annotations": {"kubernetes.io/config.mirror": "hash", "kubernetes.io/config.hash": "hash"}}}`
	events := make(chan string)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if !r.URL.Query().Has("watch") {
			_, _ = io.WriteString(w, `{"kind": "PodList", "apiVersion": "v1", "items": [{"metadata": {"uid": "a"}}]}`)
			return
		}
		for {
			w.(http.Flusher).Flush()
			select {
			case event := <-events:
				_, _ = io.WriteString(w, event)
			case <-r.Context().Done():
				return
			}
		}
	}))
	t.Cleanup(server.Close)
	client, err := nodeapi.New(&rest.Config{Host: server.URL}, "node-a", slog.New(slog.DiscardHandler), nodeapi.NewMetrics(nil))
	program.Must(t, err)
	watch := NewWatch(client)
	var running sync.WaitGroup
	running.Go(func() { watch.Run(t.Context()) })
	t.Cleanup(running.Wait)

	send := func(change, object string) {
		kind := map[bool]string{true: "Status", false: "Pod"}[change == "ERROR"]
		events <- fmt.Sprintf(`{"type": %q, "object": {"apiVersion": "v1", "kind": %q, %s}`, change, kind, object[1:])
	}
	await := func(want node.Pods) {
		t.Helper()
		program.Eventually(t, time.Minute, func() error {
			if diff := cmp.Diff(want, watch.Pods()); diff != "" {
				return errors.New(diff)
			}
			return nil
		})
	}
	await(node.Pods{"a": {APIUID: "a"}})
	send("MODIFIED", `{"metadata": {"uid": "a"}, "status": {"initContainerStatuses": [
		{"containerID": "containerd://now", "lastState": {"terminated": {"containerID": "containerd://before"}}}]}}`)
	send("BOOKMARK", `{"metadata": {"resourceVersion": "9"}}`)
	send("ADDED", fmt.Sprintf(mirror, "old"))
	send("ADDED", fmt.Sprintf(mirror, "new"))
	send("DELETED", fmt.Sprintf(mirror, "old"))
	await(node.Pods{"a": {APIUID: "a", ContainerIDs: []string{"now", "before"}}, "new": {APIUID: "new"}, "hash": {APIUID: "new"}})
	send("ERROR", `{"status": "Failure", "code": 410}`)
	await(nil)
	await(node.Pods{"a": {APIUID: "a"}})
}

func TestPodsLimitsArePassedOnWhenTheyChange(t *testing.T) {
	var pod nodeapi.Pod
	program.Must(t, json.Unmarshal([]byte(`{
	  "metadata": {"namespace": "ns", "name": "web", "uid": "u", "annotations": {"sweepd.io/log-hold": "3d", "other": "x"}},
	  "spec": {
	    "initContainers": [
	      {"name": "sidecar", "restartPolicy": "Always", "resources": {"limits": {"ephemeral-storage": "1k"}}},
	      {"name": "init", "resources": {"limits": {"ephemeral-storage": "3k"}}}],
	    "containers": [{"name": "app", "resources": {"limits": {"ephemeral-storage": "2k", "cpu": "1"}}}, {"name": "free"}]}}`), &pod))
	var told []Limits
	store := NewWatch(nil)
	store.SendLimitsTo(func(pods Limits) { told = append(told, pods) })
	program.Must(t, store.Replace(nil, ""))
	program.Must(t, store.Add(&pod))
	program.Must(t, store.Update(&pod))

	want := []Limits{{}, {{Namespace: "ns", Name: "web", UID: "u"}: {
		Annotations: map[string]string{"sweepd.io/log-hold": "3d"}, StorageLimit: 4000,
		ContainerStorageLimits: map[string]int64{"sidecar": 1000, "init": 3000, "app": 2000, "free": 0},
	}}}
	if diff := cmp.Diff(want, told); diff != "" {
		t.Error(diff)
	}
}
