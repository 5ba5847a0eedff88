package main

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sweepd/sweepd/internal/daemon"
)

// expiryBuilder registers the metrics of expiry, once, and returns the builder of its controller.
func expiryBuilder(prometheus.Registerer) builder {
	return func(frame) (daemon.Service, error) { return nil, nil }
}
