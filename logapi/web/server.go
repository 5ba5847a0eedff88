// Package web serves the page of `kubectl sweepd ui` on 127.0.0.1. The page's requests are
// answered from a logapi.Source, and so with the rights of whoever started the server.
package web

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/sweepd/sweepd/logapi"
)

// DefaultPort is the same for everyone, so that a shared link opens as it is.
const DefaultPort = 7933

//go:embed page
var embedded embed.FS

// Options are what a Server needs.
type Options struct {
	Source logapi.Source
	// Context names the cluster, and Namespace is the one to open.
	Context, Namespace string
	// Namespaces lists their names. The page does without if that fails.
	Namespaces func(context.Context) ([]string, error)
}

// Server serves the page to the one browser that first opens its LaunchURL.
type Server struct {
	options   Options
	listener  net.Listener
	guard     *guard
	downloads *downloads
}

// Listen takes a port of 127.0.0.1, or any free one for zero.
func Listen(port uint16, options Options) (*Server, error) {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port).String())
	if err != nil {
		return nil, err
	}
	return &Server{
		options: options, listener: listener, guard: newGuard(listener.Addr().String()), downloads: &downloads{tickets: map[string]download{}},
	}, nil
}

// LaunchURL opens a view, which may be empty. It works once. A browser sends a fragment to no server.
func (s *Server) LaunchURL(view url.Values) string {
	address := url.URL{Scheme: "http", Host: s.guard.host, Path: "/", RawQuery: view.Encode(), Fragment: "token=" + s.guard.launchToken}
	return address.String()
}

// Serve serves until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.guard.checkHost(s.routes()),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		MaxHeaderBytes:    64 << 10,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) routes() http.Handler {
	api := http.NewServeMux()
	api.Handle("GET /api/session", asJSON(s.session))
	api.Handle("GET /api/namespaces", asJSON(s.namespaces))
	api.Handle("GET /api/pods", asJSON(s.pods))
	api.Handle("GET /api/lines", asJSON(s.lines))
	api.Handle("GET /api/line", asJSON(s.line))
	api.Handle("GET /api/counts", asJSON(s.counts))
	api.Handle("POST /api/downloads", asJSON(s.downloads.prepare))
	api.HandleFunc("GET /api/tail", s.tail)

	page, _ := fs.Sub(embedded, "page") // It fails only for a malformed name.
	routes := http.NewServeMux()
	routes.Handle("GET /{$}", http.FileServerFS(page))
	routes.Handle("GET /{file}", http.FileServerFS(page))
	routes.HandleFunc("POST /api/login", s.guard.logIn)
	routes.Handle("/api/{route}", s.guard.checkToken(api))
	routes.HandleFunc("GET /downloads/{ticket}", s.download)
	return routes
}

func asJSON[Answer any](answer func(context.Context, url.Values) (Answer, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := answer(r.Context(), r.URL.Query())
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, value)
	}
}

func writeJSON[Answer any](w http.ResponseWriter, value Answer) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // It fails only if the browser has gone.
}

// writeError never answers 401, which to the page means that its own token is wrong.
func writeError(w http.ResponseWriter, err error) {
	code := logapi.CodeOf(err)
	if code == 0 || code == http.StatusUnauthorized {
		code = http.StatusBadGateway
	}
	http.Error(w, err.Error(), code)
}

type session struct {
	Context   string `json:"context"`
	Namespace string `json:"namespace"`
}

func (s *Server) session(context.Context, url.Values) (session, error) {
	return session{Context: s.options.Context, Namespace: s.options.Namespace}, nil
}

type namespaces struct {
	Names  []string `json:"names"`
	Listed bool     `json:"listed"`
}

func (s *Server) namespaces(ctx context.Context, _ url.Values) (namespaces, error) {
	names, err := s.options.Namespaces(ctx)
	return namespaces{Names: orEmpty(names), Listed: err == nil}, nil
}

// orEmpty keeps a list from becoming null in JSON.
func orEmpty[Item any](items []Item) []Item {
	if items == nil {
		return []Item{}
	}
	return items
}
