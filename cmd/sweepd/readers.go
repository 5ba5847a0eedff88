package main

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	lognode "github.com/sweepd/sweepd/logapi/node"
)

// askAgent reads from the agent's metrics what only it knows: each container's readers, its present limit, and whether it is loud.
func askAgent(ctx context.Context, bindAddress string) (map[lognode.Name]lognode.Watched, error) {
	host, port, err := net.SplitHostPort(bindAddress)
	if err != nil || port == "0" {
		return nil, err
	}
	if ip := net.ParseIP(host); host == "" || ip.IsUnspecified() {
		host = "localhost"
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(host, port)+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request) // With no proxy and no redirect.
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return nil, fmt.Errorf("the agent's metrics: %w", err)
	}

	watched := map[lognode.Name]lognode.Watched{}
	each := func(family string, set func(w *lognode.Watched, value float64)) {
		for _, sample := range families[family].GetMetric() {
			labels := map[string]string{}
			for _, label := range sample.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			name := lognode.Name{Namespace: labels["namespace"], Pod: labels["pod"], Container: labels["container"]}
			w := watched[name]
			set(&w, sample.GetGauge().GetValue())
			watched[name] = w
		}
	}
	each("sweepd_container_log_limit_bytes", func(w *lognode.Watched, value float64) { w.LimitBytes = int64(value) })
	each("sweepd_container_log_readers", func(w *lognode.Watched, value float64) { w.Readers.Count = int(value) })
	each("sweepd_container_log_reader_lagging", func(w *lognode.Watched, _ float64) { w.Readers.Lagging = true })
	each("sweepd_container_log_loud", func(w *lognode.Watched, _ float64) { w.Loud = true })
	return watched, nil
}
