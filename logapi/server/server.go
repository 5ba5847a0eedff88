// Package server is the log API: an aggregated API that asks the API server who may see what, and passes
// their requests on to the agents. With a bucket, it reads from there what the nodes no longer have.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logapi"
)

const (
	// syncInterval is how often it looks at its Secret and its ConfigMap.
	syncInterval = 30 * time.Second
	// maxSearches bounds the requests that go to all nodes.
	maxSearches = 8
)

// Options configure the log API.
type Options struct {
	API *rest.Config
	// Namespace and Name are those of its Service, Secret and ConfigMap.
	Namespace, Name string
	Address         string
	// MaxStreams is how many requests it serves at once.
	MaxStreams int
	// ShutdownDelay is how long it goes on serving once it is told to stop, until the API servers call other replicas.
	ShutdownDelay time.Duration
	Bucket        config.Bucket
	Log           *slog.Logger
}

// Run serves until stopping has ended and the shutdown delay has passed.
func Run(stopping context.Context, options Options) error {
	ctx, cancel := withDelay(stopping, options.ShutdownDelay)
	defer cancel()
	api := rest.CopyConfig(options.API)
	api.QPS = -1 // The quotas bound its requests, and one tenant must not use up a shared rate.
	client, err := kubernetes.NewForConfig(api)
	if err != nil {
		return err
	}
	metadataClient, err := metadata.NewForConfig(api)
	if err != nil {
		return err
	}
	authorizer, err := newAuthorizer(client)
	if err != nil {
		return err
	}
	directory, err := newDirectory(metadataClient)
	if err != nil {
		return err
	}
	history := &nodeHistory{
		configMaps: client.CoreV1().ConfigMaps(options.Namespace), nodes: client.CoreV1().Nodes(), name: options.Name,
		log: options.Log, records: map[types.UID]nodeRecord{},
	}
	if _, err := directory.nodes.AddEventHandler(history); err != nil {
		return err
	}
	authenticator, ready, err := newAuthenticator(ctx, client)
	if err != nil {
		return err
	}
	certificate := &certificate{client: client, namespace: options.Namespace, name: options.Name, log: options.Log}
	certificate.syncWithRetries(ctx)
	go wait.UntilWithContext(ctx, certificate.syncWithRetries, syncInterval)
	if directory.start(ctx); ctx.Err() != nil {
		return nil
	}
	history.syncAndLog(ctx)
	go wait.UntilWithContext(ctx, history.syncAndLog, syncInterval)

	storage, err := startStorage(ctx, options, client.CoreV1().Namespaces())
	if err != nil {
		return err
	}
	handlers := &handlers{
		access:    access{authorizer: authorizer, namespaces: client.CoreV1().Namespaces()},
		directory: directory, history: history, agents: newAgents(certificate.current.Load), pods: client.CoreV1(),
		streams: logapi.NewQuota(options.MaxStreams), searches: logapi.NewQuota(maxSearches), storage: storage,
	}
	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return err
	}
	options.Log.Info("serving the log API", "address", options.Address)
	return serve(ctx, stopping, newServer(certificate, routes(authenticator, ready, handlers), options.Log), listener)
}

// withDelay returns a context that ends that long after its parent.
func withDelay(parent context.Context, delay time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	context.AfterFunc(parent, func() { time.AfterFunc(delay, cancel) })
	return ctx, cancel
}

func newServer(certificate *certificate, handler http.Handler, log *slog.Logger) *http.Server {
	// With HTTP/2, the API server would buffer megabytes for each reader that is slow.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler:   handler,
		Protocols: &protocols,
		TLSConfig: &tls.Config{
			MinVersion:     tls.VersionTLS12,
			ClientAuth:     tls.RequestClientCert,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate.current.Load(), nil },
		},
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
}

// serve serves until ctx ends. From the end of stopping, callers make a new connection for each request, and so reach other replicas.
func serve(ctx, stopping context.Context, server *http.Server, listener net.Listener) error {
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	defer context.AfterFunc(stopping, func() { server.SetKeepAlivesEnabled(false) })()
	// Readers ask another replica, from where they were.
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
