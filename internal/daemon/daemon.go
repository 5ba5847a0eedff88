// Package daemon owns what the agent and the controller do around their work: the log, the
// metrics and probes, and applying a changed configuration without a restart.
package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/klog/v2"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/version"
)

// Service is a program's work. New settings get a new Service, unless it is a Reloader.
type Service interface {
	// Run works until ctx ends, and returns once all of its work has stopped.
	// An error ends the program.
	Run(ctx context.Context) error
	// Healthy returns an error if a loop has stopped advancing.
	Healthy() error
	// Ready returns an error until the service has what it needs to work.
	Ready() error
}

// Reloader is a Service that takes new settings while it runs.
type Reloader[S config.Settings] interface {
	// Reload applies the settings. ErrNeedsRestart asks for a new Service. Any
	// other error rejects them, and the old ones must then still be in force.
	Reload(ctx context.Context, settings S) error
}

// ErrNeedsRestart is for Reloader.Reload to return.
var ErrNeedsRestart = errors.New("these settings need a new service")

// Daemon holds what outlives a change of settings. Register metrics once, before Run.
type Daemon struct {
	Log      *slog.Logger
	Registry *prometheus.Registry

	sink     *LogSink
	service  atomic.Pointer[Service]
	reloads  *prometheus.CounterVec
	accepted prometheus.Gauge
	// rejection is nil while the settings in force are the file's.
	rejection atomic.Pointer[error]
	// scrapers is nil without an API server.
	scrapers *scrapers
}

// New returns a daemon that logs to out, and routes client-go's log there too.
func New(out io.Writer) *Daemon {
	sink, registry := NewLogSink(out), prometheus.NewRegistry()
	klog.SetSlogLogger(sink.LibraryLogger())
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "sweepd_build_info", Help: "Always 1; the label is the version.", ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	factory.NewGauge(prometheus.GaugeOpts{
		Name: authorizedMetric, Help: "0 for a scraper that does not get the series that name a namespace, pod or reader.",
	}).Set(1)
	d := &Daemon{
		Log: sink.Logger(), Registry: registry, sink: sink,
		reloads: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_config_reloads_total", Help: "Edits of the configuration, by whether they were applied or rejected.",
		}, []string{"result"}),
		accepted: factory.NewGauge(prometheus.GaugeOpts{
			Name: "sweepd_config_last_reload_successful", Help: "0 while the configuration file is rejected and older settings are in force.",
		}),
	}
	d.reloads.WithLabelValues("applied")
	d.reloads.WithLabelValues("rejected")
	d.accepted.Set(1)
	return d
}

// Rejection returns why the configuration file is not in force, or nil if it is.
func (d *Daemon) Rejection() error {
	if err := d.rejection.Load(); err != nil {
		return *err
	}
	return nil
}

func (d *Daemon) accept() {
	d.rejection.Store(nil)
	d.accepted.Set(1)
}

func (d *Daemon) reject(err error) {
	d.rejection.Store(&err)
	d.accepted.Set(0)
	d.reloads.WithLabelValues("rejected").Inc()
	d.Log.Error("rejected the new configuration; the old settings stay in force", "err", err)
}
