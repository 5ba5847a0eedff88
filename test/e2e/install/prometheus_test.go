//go:build e2e

package install

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/program"
)

// startPrometheus scrapes as the Prometheus Operator would for the chart's PodMonitor, and loads the alerts.
func startPrometheus(t *testing.T) string {
	// The release has no PodMonitor, since the cluster lacks its CRD. So the scraper's account is added to it.
	account, err := chart.Render(t, "podMonitor: {enabled: true}", "--show-only=templates/monitoring-rbac.yaml")
	program.Must(t, err)
	_, err = program.Try(account, "kubectl", "apply", "--filename=-")
	program.Must(t, err)
	t.Cleanup(func() {
		_, err := program.Try(account, "kubectl", "delete", "--ignore-not-found", "--filename=-")
		program.Must(t, err)
	})
	monitor := find(chart.Objects[object](t, "podMonitor: {enabled: true}"), "PodMonitor").Spec
	endpoint := monitor.PodMetricsEndpoints[0]
	var selector []string
	for key, value := range monitor.Selector.MatchLabels {
		selector = append(selector, key+"="+value)
	}
	var relabelings strings.Builder
	for _, rule := range endpoint.Relabelings {
		fmt.Fprintf(&relabelings, "%s, ", strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label").Replace(string(rule)))
	}
	// Debian's Prometheus is built without Kubernetes discovery, so kubectl finds the target.
	target := chart.Kubectl(t, "get", "pods", "--selector", strings.Join(selector, ","), `--output=jsonpath={range .items[*]}
      - targets: ["{.status.podIP}:{.spec.containers[0].ports[?(@.name=="`+endpoint.Port+`")].containerPort}"]
        labels:
          namespace: {.metadata.namespace}
          pod: {.metadata.name}
          container: {.spec.containers[0].name}
          __meta_kubernetes_pod_node_name: {.spec.nodeName}{end}`)
	credentials := endpoint.Authorization.Credentials
	chart.Kubectl(t, "wait", "secret", credentials.Name, "--for=jsonpath={.data."+credentials.Key+"}", "--timeout=2m")
	token := chart.Kubectl(t, "get", "secret", credentials.Name, "--output=go-template={{.data."+credentials.Key+" | base64decode}}")
	dir := t.TempDir()
	config := filepath.Join(dir, "config.yaml")
	program.Must(t, os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 2s}
rule_files: [%s/alerts/agent.yaml]
scrape_configs:
  - job_name: pod-monitor
    honor_labels: %t
    authorization: {credentials: %q}
    relabel_configs: [%s]
    static_configs: %s
`, chart.Dir(t), endpoint.HonorLabels, token, &relabelings, target), 0o644))
	program.Run(t, "promtool", "check", "config", config)
	const address = "127.0.0.1:9090" // The cluster has a network of its own.
	program.Start(t, "prometheus", "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", address)
	return "http://" + address
}

func query(prometheus, expression string) error {
	body, err := program.Get(prometheus + "/api/v1/query?query=" + url.QueryEscape(expression))
	if err == nil && (!strings.Contains(body, `"value":`) || strings.Contains(body, `"NaN"`)) {
		err = fmt.Errorf("no data for %s: %s", expression, body)
	}
	return err
}

func checkDashboard(t *testing.T, prometheus string) {
	text, err := os.ReadFile(filepath.Join(chart.Dir(t), "dashboards", "agent.json"))
	program.Must(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	program.Must(t, json.Unmarshal(text, &dashboard))
	expressions := []string{`sweepd_container_log_bytes{job="sweepd-agent", node="node-a", namespace="default", pod="loud", container="main"} > 0`}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expressions = append(expressions, strings.NewReplacer("$node", "node-a", "$namespace", "default", "$__rate_interval", "1m").Replace(target.Expr))
		}
	}
	if len(expressions) < 10 {
		t.Fatalf("the dashboard has only %q", expressions)
	}
	for _, expression := range expressions {
		if strings.Contains(expression, "kube_node_") {
			expression += " or vector(0)" // There is no kube-state-metrics here, so it only has to be valid.
		}
		program.Eventually(t, time.Minute, func() error { return query(prometheus, expression) })
	}
	program.Eventually(t, time.Minute, func() error {
		rules, err := program.Get(prometheus + "/api/v1/rules")
		if sound := strings.Count(rules, `"health":"ok"`); err == nil && (sound == 0 || sound != strings.Count(rules, `"health":`)) {
			err = fmt.Errorf("not every alert has been evaluated: %s", rules)
		}
		return err
	})
	if err := query(prometheus, "absent(ALERTS)"); err != nil {
		alerts, _ := program.Get(prometheus + "/api/v1/alerts")
		t.Errorf("an alert is pending on a healthy node: %v\n%s", err, alerts)
	}

	agent := chart.Pods(t, chart.Agent)[0]
	page, err := agent.Scrape(t)
	program.Must(t, err)
	_, err = program.Try(page, "promtool", "check", "metrics")
	program.Must(t, err)
	const series = `pod="loud"`
	if !strings.Contains(page, series) {
		t.Errorf("a scraper that may get /metrics got no series with %s", series)
	}

	// No pod needs more than its own token to reach the port.
	for _, token := range []string{"", "made-up", strings.TrimSpace(chart.Kubectl(t, "create", "token", "default"))} {
		page, err := program.GetAs(token, agent.URL+"/metrics")
		program.Must(t, err)
		if strings.Contains(page, "loud\"") || !strings.Contains(page, "sweepd_scraper_authorized 0") {
			t.Errorf("a caller without the permission got:\n%s", page)
		}
	}
}
