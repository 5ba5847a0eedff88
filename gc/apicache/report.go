package apicache

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Metrics say which of one controller's resources it can read.
type Metrics struct {
	available, cached *prometheus.GaugeVec
}

// NewMetrics registers the metrics of one controller. Each controller calls it once, with its own name.
func NewMetrics(registerer prometheus.Registerer, controller string) *Metrics {
	gauge := func(name, help string) *prometheus.GaugeVec {
		return promauto.With(registerer).NewGaugeVec(
			prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"controller": controller}}, []string{"resource"})
	}
	return &Metrics{
		available: gauge("sweepd_resource_available", "0 while a resource is missing, broken or forbidden."),
		cached:    gauge("sweepd_cached_objects", "Objects that a controller keeps track of."),
	}
}

// Report tells the log and the metric whether a resource could be read. A Cache does so itself.
func (c *Client) Report(resource string, err error) {
	if err == nil {
		c.metrics.available.WithLabelValues(resource).Set(1)
		return
	}
	c.metrics.available.WithLabelValues(resource).Set(0)
	problem := "broken"
	switch {
	case errors.Is(err, errMissing), apierrors.IsNotFound(err):
		problem = "missing"
	case apierrors.IsForbidden(err):
		problem = "forbidden"
	case unreachable(err):
		problem = "unreachable"
	}
	c.log.Error("cannot read a resource; will keep trying", "resource", resource, "problem", problem, "err", err)
}

// Forget ends a resource's series, for when its controller stops.
func (c *Client) Forget(resource string) {
	c.metrics.available.DeleteLabelValues(resource)
	c.metrics.cached.DeleteLabelValues(resource)
}

// unreachable reports whether err is about the way to the API server, rather than about one resource.
func unreachable(err error) bool {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return apierrors.IsUnauthorized(err)
	}
	return err != nil && !errors.Is(err, errMissing)
}
