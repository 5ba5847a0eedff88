// Package apistub serves a few objects as an API server would, for quick tests of a controller.
// It can list, watch, read and delete, and it selects only by namespace and name.
// What a controller does to objects is tested on a real API server, under test/e2e.
package apistub

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// kinds are the kinds that are served, by their API version.
var kinds = map[string][]metav1.APIResource{
	"v1": {
		{Name: "namespaces", Kind: "Namespace"}, {Name: "nodes", Kind: "Node"},
		{Name: "pods", Kind: "Pod", Namespaced: true}, {Name: "configmaps", Kind: "ConfigMap", Namespaced: true},
		{Name: "secrets", Kind: "Secret", Namespaced: true}, {Name: "persistentvolumeclaims", Kind: "PersistentVolumeClaim", Namespaced: true},
		{Name: "replicationcontrollers", Kind: "ReplicationController", Namespaced: true},
	},
	"apps/v1": {
		{Name: "deployments", Kind: "Deployment", Namespaced: true}, {Name: "replicasets", Kind: "ReplicaSet", Namespaced: true},
		{Name: "statefulsets", Kind: "StatefulSet", Namespaced: true}, {Name: "daemonsets", Kind: "DaemonSet", Namespaced: true},
	},
	"batch/v1":     {{Name: "jobs", Kind: "Job", Namespaced: true}, {Name: "cronjobs", Kind: "CronJob", Namespaced: true}},
	"cilium.io/v2": {{Name: "ciliumnodes", Kind: "CiliumNode"}},
}

type change struct {
	Type   watch.EventType            `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

// Server is an API server on a loopback port.
type Server struct {
	http *httptest.Server

	mu      sync.Mutex
	objects []*unstructured.Unstructured
	// changes holds every change; a resource version is an index into it.
	changes []change
	// changed is closed and replaced on each change.
	changed chan struct{}
}

// New starts a server with the namespace default and some objects, each written as YAML.
func New(manifests ...string) *Server {
	s := &Server{changed: make(chan struct{})}
	s.Create("{apiVersion: v1, kind: Namespace, metadata: {name: default}}")
	for _, manifest := range manifests {
		s.Create(manifest)
	}
	mux := http.NewServeMux()
	var groups metav1.APIGroupList
	for version, resources := range kinds {
		root := "/api/v1"
		if group, short, found := strings.Cut(version, "/"); found {
			root = "/apis/" + version
			only := metav1.GroupVersionForDiscovery{GroupVersion: version, Version: short}
			served := metav1.APIGroup{Name: group, PreferredVersion: only, Versions: []metav1.GroupVersionForDiscovery{only}}
			groups.Groups = append(groups.Groups, served)
			mux.Handle("GET /apis/"+group, fixed(served))
		}
		mux.Handle("GET "+root, fixed(metav1.APIResourceList{GroupVersion: version, APIResources: resources}))
		for _, resource := range resources {
			kind := metav1.TypeMeta{APIVersion: version, Kind: resource.Kind}
			serveAll := func(w http.ResponseWriter, r *http.Request) { s.serveAll(w, r, kind) }
			collection := root + "/" + resource.Name
			mux.HandleFunc("GET "+collection, serveAll)
			if resource.Namespaced {
				collection = root + "/namespaces/{namespace}/" + resource.Name
				mux.HandleFunc("GET "+collection, serveAll)
			}
			mux.HandleFunc(collection+"/{name}", func(w http.ResponseWriter, r *http.Request) { s.serveOne(w, r, kind) })
		}
	}
	mux.Handle("GET /api", fixed(metav1.APIVersions{Versions: []string{"v1"}}))
	mux.Handle("GET /apis", fixed(groups))
	s.http = httptest.NewServer(mux)
	return s
}

// Config returns the way to the server.
func (s *Server) Config() *rest.Config { return &rest.Config{Host: s.http.URL} }

// Close ends the watches and stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Create adds an object. Its UID is its name, unless it has one. It panics on bad YAML.
func (s *Server) Create(manifest string) {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		panic(err)
	}
	if object.GetUID() == "" {
		object.SetUID(types.UID(object.GetName()))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects = append(s.objects, s.record(watch.Added, object))
}

// Delete removes the objects of a kind that have the name.
func (s *Server) Delete(kind, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects = slices.DeleteFunc(s.objects, func(object *unstructured.Unstructured) bool {
		matches := object.GetKind() == kind && object.GetName() == name
		if matches {
			s.record(watch.Deleted, object)
		}
		return matches
	})
}

// Names returns the names of a kind's objects, in the order of their creation.
func (s *Server) Names(kind string) (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range s.objects {
		if object.GetKind() == kind {
			names = append(names, object.GetName())
		}
	}
	return names
}

// record needs s.mu. It returns a copy of the object with a new resource version.
func (s *Server) record(how watch.EventType, object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	object.SetResourceVersion(strconv.Itoa(len(s.changes) + 1))
	s.changes = append(s.changes, change{how, object})
	close(s.changed)
	s.changed = make(chan struct{})
	return object
}

// find returns the objects of a kind as the request wants them, and the resource version.
func (s *Server) find(r *http.Request, kind metav1.TypeMeta) (found []unstructured.Unstructured, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	namespace := r.PathValue("namespace")
	_, selected, _ := strings.Cut(r.URL.Query().Get("fieldSelector"), "metadata.name=")
	name := cmp.Or(r.PathValue("name"), selected)
	for _, object := range s.objects {
		inNamespace := namespace == "" || namespace == object.GetNamespace()
		if object.GetKind() == kind.Kind && inNamespace && (name == "" || name == object.GetName()) {
			found = append(found, *typed(object, wantedKind(r, kind)))
		}
	}
	return found, strconv.Itoa(len(s.changes))
}

func (s *Server) serveOne(w http.ResponseWriter, r *http.Request, kind metav1.TypeMeta) {
	found, _ := s.find(r, kind)
	switch {
	case len(found) == 0:
		http.NotFound(w, r)
	case r.Method == http.MethodGet:
		send(w, &found[0])
	case r.Method == http.MethodDelete:
		s.Delete(kind.Kind, r.PathValue("name"))
		send(w, &found[0])
	default:
		http.Error(w, "the stub takes no writes", http.StatusMethodNotAllowed)
	}
}

func (s *Server) serveAll(w http.ResponseWriter, r *http.Request, kind metav1.TypeMeta) {
	wanted := wantedKind(r, kind)
	if !r.URL.Query().Has("watch") {
		items, version := s.find(r, kind)
		list := &unstructured.UnstructuredList{Items: items}
		list.SetAPIVersion(wanted.APIVersion)
		list.SetKind(wanted.Kind + "List")
		list.SetResourceVersion(version)
		send(w, list)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	sent, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	for {
		s.mu.Lock()
		news, changed := s.changes[sent:], s.changed
		s.mu.Unlock()
		for _, c := range news {
			if c.Object.GetKind() == kind.Kind {
				send(w, change{c.Type, typed(c.Object, wanted)})
			}
		}
		sent += len(news)
		w.(http.Flusher).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

func wantedKind(r *http.Request, kind metav1.TypeMeta) metav1.TypeMeta {
	if strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
		return metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}
	}
	return kind
}

func typed(object *unstructured.Unstructured, kind metav1.TypeMeta) *unstructured.Unstructured {
	object = object.DeepCopy()
	object.SetGroupVersionKind(kind.GroupVersionKind())
	return object
}

func fixed[T any](value T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { send(w, value) }
}

func send[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The client has gone.
}
