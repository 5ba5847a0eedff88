package nodeapi

import (
	"context"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics count the agent's requests, and show what stands in their way.
type Metrics struct {
	requests *prometheus.CounterVec
	problem  *prometheus.GaugeVec
}

// NewMetrics registers the sweepd_agent_api_* metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	return &Metrics{
		requests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_agent_api_requests_total", Help: "Requests to the API server, by verb, resource and HTTP status.",
		}, []string{"verb", "resource", "code"}),
		problem: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "sweepd_agent_api_problem", Help: "1 while requests for a resource fail: it is forbidden, missing or unavailable.",
		}, []string{"resource", "reason"}),
	}
}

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
