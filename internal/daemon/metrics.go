package daemon

import (
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

// authorizedMetric tells a scraper whether it gets every series.
const authorizedMetric = "sweepd_scraper_authorized"

// metricsHandler serves every series to an authorized scraper, and to others those that name no tenant.
func metricsHandler(d *Daemon) http.HandlerFunc {
	// The compressor's tables would add a megabyte to every node for a page of a few dozen KiB.
	options := promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: 8}
	// Each handler has its own limit, so anonymous callers cannot crowd out the authorized ones.
	all := promhttp.HandlerFor(d.Registry, options)
	public := promhttp.HandlerFor(publicSeries{d.Registry}, options)
	return func(w http.ResponseWriter, r *http.Request) {
		if isLocal(r) || d.scrapers != nil && d.scrapers.allows(r) {
			all.ServeHTTP(w, r)
		} else {
			public.ServeHTTP(w, r)
		}
	}
}

// isLocal reports whether the request was sent to a loopback address, which only the pod itself and port-forward reach.
// The source is not enough: a service mesh's sidecar passes others' requests on from a loopback address.
func isLocal(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && local.IP.IsLoopback()
}

// publicSeries leaves out the series that name a tenant.
type publicSeries struct{ all prometheus.Gatherer }

func (p publicSeries) Gather() ([]*dto.MetricFamily, error) {
	families, err := p.all.Gather()
	for _, family := range families {
		if family.GetName() == authorizedMetric {
			family.Metric[0].Gauge.Value = new(0.0)
		}
		family.Metric = slices.DeleteFunc(family.Metric, func(series *dto.Metric) bool { return slices.ContainsFunc(series.GetLabel(), isPrivate) })
	}
	return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool { return len(family.Metric) == 0 }), err
}

// isPrivate reports whether a label names a namespace, a pod or a workload.
func isPrivate(label *dto.LabelPair) bool {
	switch label.GetName() {
	case "namespace", "pod", "container", "reader":
		return true
	case "resource":
		// The controller writes NAMESPACE/RESOURCE for a resource that it reads in one namespace. A subresource looks the same.
		return strings.Contains(label.GetValue(), "/")
	}
	return false
}
