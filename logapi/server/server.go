// Package server is the log API: an aggregated API that asks the API server who may see what, and passes
// their requests on to the agents. It stores nothing, and does not look into lines.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/logapi"
)

const (
	certificateInterval = 30 * time.Second
	// maxSearches bounds the requests that go to all nodes.
	maxSearches = 8
)

// Options configure the log API.
type Options struct {
	API *rest.Config
	// Namespace and Name are those of its Service, and of the Secret for its certificate.
	Namespace, Name string
	Address         string
	// MaxStreams is how many requests it serves at once.
	MaxStreams int
	Log        *slog.Logger
}

// Run serves until ctx ends.
func Run(ctx context.Context, options Options) error {
	config := rest.CopyConfig(options.API)
	config.QPS = -1 // The quotas bound its requests, and one tenant must not use up a shared rate.
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	metadataClient, err := metadata.NewForConfig(config)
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
	authenticator, ready, err := newAuthenticator(ctx, client)
	if err != nil {
		return err
	}
	certificate := &certificate{client: client, namespace: options.Namespace, name: options.Name, log: options.Log}
	certificate.syncWithRetries(ctx)
	go wait.UntilWithContext(ctx, certificate.syncWithRetries, certificateInterval)
	if directory.start(ctx); ctx.Err() != nil {
		return nil
	}

	handlers := &handlers{
		access:    access{authorizer: authorizer, namespaces: client.CoreV1().Namespaces()},
		directory: directory, agents: newAgents(certificate.current.Load), pods: client.CoreV1(),
		streams: logapi.NewQuota(options.MaxStreams), searches: logapi.NewQuota(maxSearches),
	}
	return serve(ctx, options, certificate, routes(authenticator, ready, handlers))
}

func serve(ctx context.Context, options Options, certificate *certificate, handler http.Handler) error {
	// With HTTP/2, the API server would buffer megabytes for each reader that is slow.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	server := &http.Server{
		Addr:      options.Address,
		Handler:   handler,
		Protocols: &protocols,
		TLSConfig: &tls.Config{
			MinVersion:     tls.VersionTLS12,
			ClientAuth:     tls.RequestClientCert,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate.current.Load(), nil },
		},
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(options.Log.Handler(), slog.LevelDebug),
	}
	// Readers ask another replica, from where they were.
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	options.Log.Info("serving the log API", "address", options.Address)
	if err := server.ListenAndServeTLS("", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
