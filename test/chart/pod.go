package chart

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// Pod is a running pod of the release.
type Pod struct {
	Name, Node string
	// URL is where it serves its metrics and probes.
	URL string
}

// Pods returns the pods of Agent or Controller that run and are not being deleted.
func Pods(t program.T, component string) []Pod {
	t.Helper()
	var list struct {
		Items []struct {
			Metadata struct{ Name, DeletionTimestamp string }
			Spec     struct {
				NodeName   string
				Containers []struct{ Ports []struct{ ContainerPort int } }
			}
			Status struct{ PodIP string }
		}
	}
	listing := Kubectl(t, "get", "pods", "--selector=app.kubernetes.io/component="+component, "--field-selector=status.phase=Running", "--output=json")
	program.Must(t, json.Unmarshal([]byte(listing), &list))
	var pods []Pod
	for _, item := range list.Items {
		if item.Metadata.DeletionTimestamp == "" {
			url := fmt.Sprintf("http://%s:%d", item.Status.PodIP, item.Spec.Containers[0].Ports[0].ContainerPort)
			pods = append(pods, Pod{Name: item.Metadata.Name, Node: item.Spec.NodeName, URL: url})
		}
	}
	return pods
}

// scraper is the token of an account that may get /metrics, as a cluster's Prometheus may.
var scraper struct {
	sync.Mutex
	token string
}

func scraperToken(t program.T) string {
	t.Helper()
	scraper.Lock()
	defer scraper.Unlock()
	if scraper.token == "" {
		program.Run(t, "kubectl", "create", "serviceaccount", "test-scraper", "--namespace=kube-system")
		program.Run(t, "kubectl", "create", "clusterrolebinding", "test-scraper", "--clusterrole=system:monitoring", "--serviceaccount=kube-system:test-scraper")
		scraper.token = strings.TrimSpace(program.Run(t, "kubectl", "create", "token", "test-scraper", "--namespace=kube-system", "--duration=48h"))
	}
	return scraper.token
}

// Scrape returns the pod's metrics, those that name a namespace, pod or reader included.
func (p Pod) Scrape(t program.T) (string, error) {
	t.Helper()
	return program.GetAs(scraperToken(t), p.URL+"/metrics")
}

// Metric scrapes the pod and returns program.Sum.
func (p Pod) Metric(t program.T, metric string, labels ...string) float64 {
	t.Helper()
	page, err := p.Scrape(t)
	program.Must(t, err)
	return program.Sum(page, metric, labels...)
}

// AwaitMetric waits until Metric is at least want.
func (p Pod) AwaitMetric(t program.T, want float64, metric string, labels ...string) {
	t.Helper()
	read := func(metric string, labels ...string) float64 { return p.Metric(t, metric, labels...) }
	program.AwaitAtLeast(t, 2*time.Minute, read, want, metric, labels...)
}

// PID returns the node's ID for the pod's process.
func (p Pod) PID(t program.T) int {
	t.Helper()
	return cluster.ContainerPID(t, Kubectl(t, "get", "pod", p.Name, "--output=jsonpath={.status.containerStatuses[0].containerID}"))
}
