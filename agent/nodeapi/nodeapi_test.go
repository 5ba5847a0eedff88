package nodeapi

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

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
	client, err := New(&rest.Config{Host: server.URL}, "node-a", slog.New(slog.DiscardHandler), NewMetrics(nil))
	program.Must(t, err)
	watch := NewPodWatch(client, nil)
	var running sync.WaitGroup
	running.Go(func() { watch.Run(t.Context()) })
	t.Cleanup(running.Wait)

	send := func(change, object string) {
		kind := map[bool]string{true: "Status", false: "Pod"}[change == "ERROR"]
		events <- fmt.Sprintf(`{"type": %q, "object": {"apiVersion": "v1", "kind": %q, %s}`, change, kind, object[1:])
	}
	await := func(want Pods) {
		t.Helper()
		program.Eventually(t, time.Minute, func() error {
			if diff := cmp.Diff(want, watch.Pods()); diff != "" {
				return errors.New(diff)
			}
			return nil
		})
	}
	await(Pods{"a": {APIUID: "a"}})
	send("MODIFIED", `{"metadata": {"uid": "a"}, "status": {"initContainerStatuses": [
		{"containerID": "containerd://now", "lastState": {"terminated": {"containerID": "containerd://before"}}}]}}`)
	send("BOOKMARK", `{"metadata": {"resourceVersion": "9"}}`)
	send("ADDED", fmt.Sprintf(mirror, "old"))
	send("ADDED", fmt.Sprintf(mirror, "new"))
	send("DELETED", fmt.Sprintf(mirror, "old"))
	await(Pods{"a": {APIUID: "a", ContainerIDs: []string{"now", "before"}}, "new": {APIUID: "new"}, "hash": {APIUID: "new"}})
	send("ERROR", `{"status": "Failure", "code": 410}`)
	await(nil)
	await(Pods{"a": {APIUID: "a"}})
}

func TestLoadConfigReadsOnlyWhatItIsGiven(t *testing.T) {
	home := t.TempDir()
	own := filepath.Join(home, ".kube", "config")
	program.Must(t, os.Mkdir(filepath.Dir(own), 0o755))
	program.Must(t, os.WriteFile(own, []byte(`{"apiVersion": "v1", "kind": "Config", "current-context": "c",
		"contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}]}`), 0o600))
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if config, err := LoadConfig(""); config != nil || err != nil {
		t.Errorf("with nothing given: %v, %v", config, err)
	}
	t.Setenv("KUBECONFIG", own)
	if config, err := LoadConfig(""); err != nil || config.Host != "https://127.0.0.1:1" {
		t.Errorf("from KUBECONFIG: %v, %v", config, err)
	}
	absent := filepath.Join(home, "absent")
	t.Setenv("KUBECONFIG", absent)
	for _, flag := range []string{"", absent} {
		if _, err := LoadConfig(flag); err == nil || !strings.Contains(err.Error(), absent) {
			t.Errorf("with a missing file: %v", err)
		}
	}
}

type openAPI struct {
	Type       string
	Items      *openAPI
	Properties map[string]openAPI
}

func shapeOf(t reflect.Type) openAPI {
	switch {
	case t.Name() == "Time" || t.Kind() == reflect.String:
		return openAPI{Type: "string"}
	case t.Kind() == reflect.Pointer:
		return shapeOf(t.Elem())
	case t.Kind() == reflect.Slice:
		return openAPI{Type: "array", Items: new(shapeOf(t.Elem()))}
	case t.Kind() == reflect.Bool:
		return openAPI{Type: "boolean"}
	case t.Kind() != reflect.Struct:
		return openAPI{Type: "integer"}
	}
	object := openAPI{Type: "object", Properties: map[string]openAPI{}}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		object.Properties[name] = shapeOf(field.Type)
	}
	return object
}

// The API server would silently drop a field that the CRD lacks.
func TestTheCRDHasExactlyTheReportsFields(t *testing.T) {
	text, err := os.ReadFile("../../deploy/helm/sweepd/crds/nodereports.yaml")
	program.Must(t, err)
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema openAPI }
			}
		}
	}
	program.Must(t, yaml.Unmarshal(text, &crd))
	if diff := cmp.Diff(shapeOf(reflect.TypeFor[Status]()), crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"]); diff != "" {
		t.Error(diff)
	}
}
