package program

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Get returns the body of a page, and an error unless the status is 200.
func Get(url string) (string, error) { return GetAs("", url) }

// GetAs is Get with a bearer token, unless that is empty.
func GetAs(token, url string) (string, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

// Sum adds up the series of one metric, in Prometheus's text format, that have
// all the labels given, each written like reason="max_files".
func Sum(page, metric string, labels ...string) float64 {
	total := 0.0
series:
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, metric+" ") && !strings.HasPrefix(line, metric+"{") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, "{"+label) && !strings.Contains(line, ","+label) {
				continue series
			}
		}
		value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		total += value
	}
	return total
}

// AwaitAtLeast waits until read gives want or more for a metric.
func AwaitAtLeast(t T, timeout time.Duration, read func(metric string, labels ...string) float64, want float64, metric string, labels ...string) {
	t.Helper()
	Eventually(t, timeout, func() error {
		if got := read(metric, labels...); got < want {
			return fmt.Errorf("%s%s is %g, want %g or more", metric, labels, got, want)
		}
		return nil
	})
}

var servingLine = regexp.MustCompile(`serving metrics and probes" address=(\S+)`)

// URL returns where one of sweepd's daemons serves, which lets tests bind to port 0.
func (p *Process) URL() string {
	p.t.Helper()
	p.Log.Await(p.t, "serving metrics and probes")
	matches := servingLine.FindAllStringSubmatch(p.Log.String(), -1)
	return "http://" + matches[len(matches)-1][1]
}

// AwaitReady waits for a daemon's /readyz.
func (p *Process) AwaitReady() {
	p.t.Helper()
	Eventually(p.t, time.Minute, func() error {
		_, err := Get(p.URL() + "/readyz")
		return err
	})
}

// Metric scrapes a daemon and returns Sum.
func (p *Process) Metric(metric string, labels ...string) float64 {
	p.t.Helper()
	page, err := Get(p.URL() + "/metrics")
	Must(p.t, err)
	return Sum(page, metric, labels...)
}

// AwaitMetric waits until Metric is at least want.
func (p *Process) AwaitMetric(want float64, metric string, labels ...string) {
	p.t.Helper()
	AwaitAtLeast(p.t, 2*time.Minute, p.Metric, want, metric, labels...)
}
