package nodeapi

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
)

// Metrics count the agent's requests, and show what stands in their way.
type Metrics struct {
	requests *prometheus.CounterVec
	problem  *prometheus.GaugeVec
}

// NewMetrics registers the sweepd_agent_api_* metrics. The agent has several clients, and they count together.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	return &Metrics{
		requests: shared(registerer, prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_agent_api_requests_total", Help: "Requests to the API server, by verb, resource and HTTP status.",
		}, []string{"verb", "resource", "code"})),
		problem: shared(registerer, prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "sweepd_agent_api_problem", Help: "1 while requests for a resource fail: it is forbidden, missing or unavailable.",
		}, []string{"resource", "reason"})),
	}
}

// shared registers the collector, or returns its equal if that is registered already.
func shared[C prometheus.Collector](registerer prometheus.Registerer, collector C) C {
	if registerer == nil {
		return collector
	}
	err := registerer.Register(collector)
	if registered, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		return registered.ExistingCollector.(C)
	}
	if err != nil {
		panic(err) // As promauto does: only a mistake in the code above leads here.
	}
	return collector
}

// Reset forgets the problems of a client that is no longer used.
func (m *Metrics) Reset() { m.problem.Reset() }

type operationKey struct{}

func withOperation(ctx context.Context, op operation) context.Context {
	return context.WithValue(ctx, operationKey{}, op)
}

// countingTransport counts below the REST client, so that each of its retries counts too.
type countingTransport struct {
	next     http.RoundTripper
	requests *prometheus.CounterVec
}

func (t countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	code := "none"
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	op, _ := request.Context().Value(operationKey{}).(operation)
	t.requests.WithLabelValues(op.verb, op.resource, code).Inc()
	return response, err
}
