package daemon

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/internal/config"
)

// server serves /metrics, /healthz and /readyz.
type server struct {
	log    *slog.Logger
	routes *http.ServeMux
	// probed is set once a kubelet has asked. Its probes are fixed for the pod's life.
	probed atomic.Bool

	settings config.Daemon
	http     *http.Server
	stopped  chan struct{}
}

func newServer(d *Daemon) *server {
	s := &server{log: d.Log, routes: http.NewServeMux()}
	probe := func(check func(Service) error) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.UserAgent(), "kube-probe/") {
				s.probed.Store(true)
			}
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
	s.routes.Handle("GET /metrics", metricsHandler(d))
	s.routes.Handle("GET /healthz", probe(Service.Healthy))
	s.routes.Handle("GET /readyz", probe(Service.Ready))
	return s
}

// checkProbes refuses settings under which the kubelet's probes would fail, and it would kill the container.
func (s *server) checkProbes(next config.Daemon) error {
	if !s.probed.Load() || s.http == nil {
		return nil
	}
	refuse := func(field, change string) error {
		detail := change + " would fail this pod's probes; it takes a new pod"
		return &config.Error{Problems: []config.Problem{{Field: field, Detail: detail}}}
	}
	host, port, _ := net.SplitHostPort(s.settings.MetricsBindAddress)
	nextHost, nextPort, _ := net.SplitHostPort(next.MetricsBindAddress) // Both are empty for no server.
	onEveryAddress := nextHost == "" || net.ParseIP(nextHost).IsUnspecified()
	switch {
	case nextPort != port || nextHost != host && !onEveryAddress:
		return refuse("metricsBindAddress", fmt.Sprintf("%q in place of %q", next.MetricsBindAddress, s.settings.MetricsBindAddress))
	case (next.TLSCertFile == "") != (s.settings.TLSCertFile == ""):
		return refuse("tlsCertFile", "turning TLS on or off")
	}
	return nil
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
