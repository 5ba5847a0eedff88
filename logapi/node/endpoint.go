package node

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/history"
)

const (
	handshakeTimeout = 5 * time.Second
	// slotWait is well within the time that the log API gives a node.
	slotWait = 2 * time.Second
	// maxSearches bounds the requests that list pods or check the node.
	maxSearches = 4
	// spareConnections are for those that wait, shake hands or are being refused.
	spareConnections = 64
	// maxHeld is how much of an unfinished line each stream holds.
	maxHeld = 256 << 10
)

// EndpointOptions are what an Endpoint needs.
type EndpointOptions struct {
	// Node gets its Limits here.
	Node        Node
	Certificate tls.Certificate
	// Trusted returns the log API's certificate, in PEM.
	Trusted func(context.Context) ([]byte, error)
	// MaxStreams is how many containers may be read at once.
	MaxStreams  int
	Examine     func(context.Context) ([]logapi.Finding, error)
	MeasureDisk func(context.Context) (logapi.Disk, error)
	Log         *slog.Logger
}

// Endpoint serves one node's logs.
type Endpoint struct {
	options           EndpointOptions
	streams, searches *logapi.Quota
}

// NewEndpoint returns an endpoint.
func NewEndpoint(options EndpointOptions) *Endpoint {
	options.Node.Limits = history.NewLimits(maxHeld)
	return &Endpoint{options: options, streams: logapi.NewQuota(options.MaxStreams), searches: logapi.NewQuota(maxSearches)}
}

// Serve serves until ctx ends, and closes the listener.
func (e *Endpoint) Serve(ctx context.Context, listener net.Listener) error {
	routes := http.NewServeMux()
	for question, answer := range map[logapi.Route]func(http.ResponseWriter, *http.Request) error{
		logapi.Find: e.find, logapi.Read: e.read, logapi.Doctor: e.doctor, logapi.Disks: e.disks,
	} {
		routes.HandleFunc("GET /"+string(question), func(w http.ResponseWriter, r *http.Request) {
			if err := answer(w, r); err != nil {
				logapi.WriteError(w, err)
			}
		})
	}
	server := &http.Server{
		Handler:           routes,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: handshakeTimeout,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(e.options.Log.Handler(), slog.LevelDebug),
	}
	server.SetKeepAlivesEnabled(false)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()

	trust := &trust{read: e.options.Trusted, log: e.options.Log}
	listener = netutil.LimitListener(listener, e.options.MaxStreams+maxSearches+spareConnections)
	err := server.Serve(tls.NewListener(listener, &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{e.options.Certificate},
		ClientAuth:             tls.RequireAnyClientCert,
		VerifyConnection:       trust.verify,
		SessionTicketsDisabled: true,
	}))
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
