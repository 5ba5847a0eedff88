package nodeapi

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

var consequences = map[string]string{
	"nodes":       "the agent cannot read its Node, so it writes no report and takes no pod for gone",
	"pods":        "the agent cannot read its node's pods, so it takes no pod for gone",
	"nodereports": "the agent cannot write its NodeReport",
	"events":      "the agent cannot write Events",
}

func diagnose(resource string, err error) (reason, remedy string) {
	switch code := codeOf(err); {
	case err == nil:
		return "", ""
	case code == http.StatusUnauthorized:
		return "forbidden", "check its credentials"
	case code == http.StatusForbidden:
		return "forbidden", "give its account the chart's ClusterRole, and check that the node's name is its own"
	case code == http.StatusNotFound && resource == "nodereports":
		return "missing", "apply the CRD from the chart's crds folder, or set report.interval to 0s"
	case code == http.StatusNotFound && resource == "nodes":
		return "missing", "check --node-name or NODE_NAME"
	}
	return "unavailable", "it keeps trying"
}

// problems remembers, for each resource, why its requests fail.
type problems struct {
	log   *slog.Logger
	gauge *prometheus.GaugeVec

	mu      sync.Mutex
	reasons map[string]string
}

// ForgetProblems is for when requests stop, so that none can show that a problem has ended.
func (c *Client) ForgetProblems() {
	c.problems.mu.Lock()
	defer c.problems.mu.Unlock()
	clear(c.problems.reasons)
	c.problems.gauge.Reset()
}

// track returns err. It logs a resource's problem when it starts and when it ends, and not in between.
func (p *problems) track(ctx context.Context, resource string, err error) error {
	if ctx.Err() != nil {
		return err
	}
	reason, remedy := diagnose(resource, err)
	p.mu.Lock()
	defer p.mu.Unlock()
	if reason == p.reasons[resource] {
		return err
	}
	p.gauge.DeleteLabelValues(resource, p.reasons[resource])
	p.reasons[resource] = reason
	if err == nil {
		p.log.Info("requests to the API server work again", "resource", resource)
		return nil
	}
	p.gauge.WithLabelValues(resource, reason).Set(1)
	p.log.Warn(consequences[resource]+": "+remedy, "err", err)
	return err
}
