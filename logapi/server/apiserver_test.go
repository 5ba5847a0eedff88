package server

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/test/program"
)

// apiServer keeps each object as it was last sent, by its resource and name. A real one could not be shown months passing.
type apiServer struct {
	client kubernetes.Interface

	mu      sync.Mutex
	objects map[string]string
}

func newAPIServer(t *testing.T) *apiServer {
	const empty = `{"metadata": {"name": "logapi"}}`
	a := &apiServer{objects: map[string]string{"secrets/logapi": empty, "configmaps/logapi": empty}}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	var err error
	a.client, err = kubernetes.NewForConfig(&rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}})
	program.Must(t, err)
	return a
}

func (a *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key := path.Base(path.Dir(r.URL.Path)) + "/" + path.Base(r.URL.Path)
	if body, _ := io.ReadAll(r.Body); len(body) > 0 {
		a.set(key, string(body))
	}
	object := a.get(key)
	if object == "" {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, object)
}

func (a *apiServer) set(key, object string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.objects[key] = object
}

func (a *apiServer) get(key string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.objects[key]
}

func (a *apiServer) caBundle(t *testing.T) []byte {
	var service struct{ Spec struct{ CABundle []byte } }
	program.Must(t, json.Unmarshal([]byte(a.get("apiservices/"+logapi.APIService)), &service))
	return service.Spec.CABundle
}
