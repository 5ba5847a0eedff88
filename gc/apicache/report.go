package apicache

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Metrics say which resources each controller can read.
type Metrics struct {
	available, cached *prometheus.GaugeVec
}

// NewMetrics registers the metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	gauge := func(name, help string) *prometheus.GaugeVec {
		return promauto.With(registerer).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"controller", "resource"})
	}
	return &Metrics{
		available: gauge("sweepd_resource_available", "0 while a resource is missing, broken or forbidden."),
		cached:    gauge("sweepd_cached_objects", "Objects that a controller keeps track of."),
	}
}

// For returns a client with the same connection, whose series carry a controller's name.
func (c *Client) For(controller string) *Client {
	named := *c
	named.controller = controller
	return &named
}

// Report tells the log and the metric whether a resource could be read. A Cache does so itself.
func (c *Client) Report(resource string, err error) {
	if err == nil {
		c.metrics.available.WithLabelValues(c.controller, resource).Set(1)
		return
	}
	c.metrics.available.WithLabelValues(c.controller, resource).Set(0)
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
	c.metrics.available.DeleteLabelValues(c.controller, resource)
	c.metrics.cached.DeleteLabelValues(c.controller, resource)
}

// unreachable reports whether err is about the way to the API server, rather than about one resource.
func unreachable(err error) bool {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return apierrors.IsUnauthorized(err)
	}
	return err != nil && !errors.Is(err, errMissing)
}
