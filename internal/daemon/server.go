package daemon

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sweepd/sweepd/internal/config"
)

// server serves /metrics, /healthz and /readyz.
type server struct {
	log    *slog.Logger
	routes *http.ServeMux

	settings config.Daemon
	http     *http.Server
	stopped  chan struct{}
}

func newServer(d *Daemon) *server {
	probe := func(check func(Service) error) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			err := errors.New("starting")
			if service := d.service.Load(); service != nil {
				err = check(*service)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
			fmt.Fprintln(w, "ok")
		}
	}
	routes := http.NewServeMux()
	// The compressor's tables would add a megabyte to every node for a page of a few dozen KiB.
	routes.Handle("GET /metrics", promhttp.HandlerFor(d.Registry, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: 8}))
	routes.Handle("GET /healthz", probe(Service.Healthy))
	routes.Handle("GET /readyz", probe(Service.Ready))
	return &server{log: d.Log, routes: routes}
}

// configure restarts the server if its settings changed. After an error it may be stopped.
func (s *server) configure(settings config.Daemon) error {
	settings.Logging = config.Logging{}
	if settings == s.settings {
		return nil
	}
	secure, err := tlsConfig(settings.TLSCertFile, settings.TLSPrivateKeyFile)
	if err != nil {
		return err
	}
	s.close()
	if !settings.Serves() {
		return nil
	}
	listener, err := net.Listen("tcp", settings.MetricsBindAddress)
	if err != nil {
		return fmt.Errorf("metricsBindAddress: %w", err)
	}
	s.log.Info("serving metrics and probes", "address", listener.Addr().String(), "tls", secure != nil)
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	server, stopped := &http.Server{
		Handler:           s.routes,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}, make(chan struct{})
	go func() {
		defer close(stopped)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the metrics server stopped", "err", err)
		}
	}()
	s.settings, s.http, s.stopped = settings, server, stopped
	return nil
}

func (s *server) close() {
	if s.http != nil {
		_ = s.http.Close() // Scrapers retry.
		<-s.stopped
	}
	s.settings, s.http = config.Daemon{}, nil
}

// tlsConfig reads the key pair again on each handshake, so that a renewed
// certificate needs no restart. Scrapers keep their connections, so that is rare.
func tlsConfig(certFile, keyFile string) (*tls.Config, error) {
	if certFile == "" {
		return nil, nil
	}
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, &config.Error{Problems: []config.Problem{{Field: "tlsCertFile and tlsPrivateKeyFile", Detail: err.Error()}}}
	}
	var lastGood atomic.Pointer[tls.Certificate]
	lastGood.Store(&first)
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
				lastGood.Store(&renewed)
			}
			return lastGood.Load(), nil
		},
	}, nil
}
