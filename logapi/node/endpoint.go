package node

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/history"
)

const (
	handshakeTimeout = 5 * time.Second
	// slotWait is well within the time that the log API gives a node.
	slotWait = 2 * time.Second
	// maxSearches bounds the requests that list pods or check the node.
	maxSearches = 4
	// maxWaiting bounds the requests that wait for a slot.
	maxWaiting = 64
	// maxHeld is how much of an unfinished line each stream holds.
	maxHeld = 256 << 10
	// republishInterval bounds how long a node is missing after someone has deleted its report.
	republishInterval = 4 * time.Minute
)

// EndpointOptions are what an Endpoint needs.
type EndpointOptions struct {
	// Node gets its Limits here.
	Node Node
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
	options     EndpointOptions
	certificate tls.Certificate
	// requests counts the streams, the searches, and those that wait to be one.
	requests, streams, searches *logapi.Quota
}

// NewEndpoint returns an endpoint with a new key, which never leaves memory.
func NewEndpoint(options EndpointOptions) (*Endpoint, error) {
	certificate, err := logapi.NewCertificate(options.Node.Name)
	options.Node.Limits = history.NewLimits(maxHeld)
	return &Endpoint{
		options: options, certificate: certificate,
		requests: logapi.NewQuota(options.MaxStreams + maxSearches + maxWaiting),
		streams:  logapi.NewQuota(options.MaxStreams), searches: logapi.NewQuota(maxSearches),
	}, err
}

// Run serves on the address until ctx ends. It calls annotate to keep the Annotations in the node's report.
func (e *Endpoint) Run(ctx context.Context, address netip.AddrPort, annotate func(context.Context, map[string]string) error) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := e.listenAndServe(ctx, address, annotate); err != nil {
			e.options.Log.Error("could not serve the log API", "err", err)
		}
	}, time.Second)
}

func (e *Endpoint) listenAndServe(ctx context.Context, address netip.AddrPort, annotate func(context.Context, map[string]string) error) error {
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return err
	}
	e.options.Log.Info("serving the log API", "address", listener.Addr().String())
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return e.Serve(ctx, listener) })
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) { e.publish(ctx, listener.Addr(), annotate) }, republishInterval, 0.5, true)
	return group.Wait()
}

// Annotations tell the log API where the endpoint is, and which certificate it has.
func (e *Endpoint) Annotations(address net.Addr) map[string]string {
	return map[string]string{
		logapi.AddressAnnotation:     address.String(),
		logapi.FingerprintAnnotation: logapi.Fingerprint(e.certificate.Certificate[0]),
	}
}

// publish retries until it succeeds or ctx ends.
func (e *Endpoint) publish(ctx context.Context, address net.Addr, annotate func(context.Context, map[string]string) error) {
	backoff := wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: math.MaxInt, Cap: time.Minute}
	for retry := false; ; retry = true {
		err := annotate(ctx, e.Annotations(address))
		if err == nil || !pause.For(ctx, backoff.Step()) {
			return
		}
		// The first failure is usually a conflict with the last agent's last report.
		if retry {
			e.options.Log.Warn("could not tell the log API where this agent serves", "err", err)
		}
	}
}

// Serve serves until ctx ends, and closes the listener.
func (e *Endpoint) Serve(ctx context.Context, listener net.Listener) error {
	routes := http.NewServeMux()
	for route, answer := range map[logapi.Route]handler{
		logapi.Find: e.find, logapi.Read: e.read, logapi.Doctor: e.doctor, logapi.Disks: e.disks,
	} {
		routes.HandleFunc("GET /"+string(route), func(w http.ResponseWriter, r *http.Request) {
			if err := e.admit(w, r, answer); err != nil {
				logapi.WriteError(w, err)
			}
		})
	}
	server := &http.Server{
		Handler:           routes,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: handshakeTimeout,
		ConnState:         new(strangers).track,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(e.options.Log.Handler(), slog.LevelDebug),
	}
	server.SetKeepAlivesEnabled(false)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()

	trust := &trust{read: e.options.Trusted, log: e.options.Log}
	err := server.Serve(tls.NewListener(listener, &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{e.certificate},
		ClientAuth:             tls.RequireAnyClientCert,
		VerifyConnection:       trust.verify,
		SessionTicketsDisabled: true,
	}))
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
