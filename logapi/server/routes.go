package server

import (
	"encoding/json"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"

	"github.com/sweepd/sweepd/logapi"
)

func routes(authenticator authenticator.Request, ready func() error, handlers *handlers) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("GET "+logapi.Root, discovery)
	answer := func(w http.ResponseWriter, r *http.Request) {
		caller, known, _ := authenticator.AuthenticateRequest(r) // An unknown caller is not told what was wrong.
		err := logapi.Errorf(http.StatusUnauthorized, "the log API takes requests only through the API server")
		if known && ready() == nil {
			err = handlers.answer(w, r, caller.User)
		}
		if err != nil {
			logapi.WriteError(w, err)
		}
	}
	const route = logapi.Route("{route}")
	mux.HandleFunc("GET "+route.Path(""), answer)
	mux.HandleFunc("GET "+route.Path("{namespace}"), answer)
	return mux
}

// discovery lists nothing that can be listed or deleted, so the garbage collector and the namespace controller leave the API alone.
func discovery(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(metav1.APIResourceList{ // It fails only if the caller has gone.
		TypeMeta:     metav1.TypeMeta{Kind: "APIResourceList", APIVersion: "v1"},
		GroupVersion: logapi.Group + "/" + logapi.Version,
		APIResources: []metav1.APIResource{
			{Name: "queries", SingularName: "query", Namespaced: true, Kind: "Query", Verbs: metav1.Verbs{}},
			{Name: "queries/log", Namespaced: true, Kind: "Query", Verbs: metav1.Verbs{"get"}},
		},
	})
}
