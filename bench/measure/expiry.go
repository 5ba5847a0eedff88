package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"

	"github.com/sweepd/sweepd/test/batch"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

const (
	leaseTTL       = 2 * time.Second
	expirySettings = `{expiry: {resources: [configmaps, deployments.apps, namespaces, widgets.example.com]}, cleanupJobs: {defaultImage: "` + cluster.Busybox + `"}}`
	deploymentSpec = `
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {terminationGracePeriodSeconds: 1, containers: [{name: web, image: ` + cluster.Busybox + `}]}`
	// troubledCleanup takes a name and a script. The ConfigMap is its own cleanup script, and waits for it.
	troubledCleanup = `
apiVersion: v1
kind: ConfigMap
metadata:
  name: %[1]s
  annotations: {sweepd.io/ttl: 1s, sweepd.io/on-delete-job: %[1]s/run, sweepd.io/job-wait: "true", sweepd.io/allow-cleanup-jobs: "true"}
data: {run: %[2]s}`
)

// leased is a number of like objects.
type leased struct {
	count            int
	apiVersion, kind string
	namespace, spec  string
}

// benchExpiry measures how late objects of four kinds go, and how late 100 go while two cleanup Jobs are in trouble.
func benchExpiry(t program.T) {
	cluster.Kind{Group: "example.com", Version: "v1", Name: "Widget", Namespaced: true}.Define(t)
	chart.Install(t, fmt.Sprintf(controllerValues, expirySettings))
	controller := chart.Pods(t, chart.Controller)[0]
	controller.AwaitMetric(t, 1, "sweepd_resource_available", `resource="widgets.example.com"`)

	var all, allSinceAsked lateness
	measure := func(what string, objects leased) {
		late, sinceAsked := objects.expire(t)
		late.row(what)
		all, allSinceAsked = slices.Concat(all, late), slices.Concat(allSinceAsked, sinceAsked)
	}
	latenessTable()
	measure("ConfigMaps", leased{10, "v1", "ConfigMap", "default", ""})
	measure("Custom resources", leased{10, "example.com/v1", "Widget", "default", ""})
	measure("Deployments with a running pod", leased{5, "apps/v1", "Deployment", "default", deploymentSpec})

	cluster.Apply(t, fmt.Sprintf(troubledCleanup, "failing", "exit 1"))
	cluster.Apply(t, fmt.Sprintf(troubledCleanup, "hanging", "sleep 1000"))
	program.Eventually(t, time.Minute, func() error {
		phases := cluster.Kubectl(t, "get", "pods", "--selector=sweepd.io/cleanup-for", "--output=jsonpath={.items[*].status.phase}")
		if !strings.Contains(phases, "Running") || !strings.Contains(phases, "Failed") {
			return fmt.Errorf("the cleanup pods are %q", phases)
		}
		return nil
	})
	measure("ConfigMaps, while one cleanup Job fails and one hangs", leased{100, "v1", "ConfigMap", "default", ""})
	cluster.Kubectl(t, "get", "configmaps", "failing", "hanging") // Both waited throughout.
	// These come last, since emptying them keeps the API server busy for a while.
	measure("Namespaces, until Terminating", leased{10, "v1", "Namespace", "", ""})

	fmt.Println()
	atLeast("Least lateness in seconds", all.at(0).Seconds(), 0)
	atMost("Most lateness in seconds", all.at(100).Seconds(), 1)
	atLeast("Least lateness, counting the ttl from the request that set it", allSinceAsked.at(0).Seconds(), 0)
	atMost("Most lateness, counted so", allSinceAsked.at(100).Seconds(), 1)
}

// expire makes the objects and gives them a ttl, one straight after another. It
// returns how late each went, by its expire-at and by the caller's own clock.
func (l leased) expire(t program.T) (late, sinceAsked lateness) {
	var names, manifests []string
	for i := range l.count {
		names = append(names, fmt.Sprint("leased-", i))
		manifests = append(manifests, fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}%s", l.apiVersion, l.kind, names[i], l.spec))
	}
	cluster.Apply(t, strings.Join(manifests, "\n---\n"))
	if l.kind == "Deployment" {
		cluster.Kubectl(t, "wait", "deployments", "--all", "--for=condition=Available", "--timeout=2m")
	}

	resource := schema.FromAPIVersionAndKind(l.apiVersion, l.kind).GroupVersion().WithResource(strings.ToLower(l.kind) + "s")
	objects := metadata.NewForConfigOrDie(batch.Config(t)).Resource(resource).Namespace(l.namespace)
	gone := watchDeletes(t, objects)
	patch, asked := fmt.Appendf(nil, `{"metadata": {"annotations": {"sweepd.io/ttl": %q}}}`, leaseTTL), map[string]time.Time{}
	for _, name := range names {
		asked[name] = time.Now()
		_, err := objects.Patch(context.Background(), name, types.MergePatchType, patch, metav1.PatchOptions{})
		program.Must(t, err)
	}
	for _, name := range names {
		departure := gone.Await(t, name)
		due, err := time.Parse(time.RFC3339, departure.Object.Annotations["sweepd.io/expire-at"])
		program.Must(t, err)
		late, sinceAsked = append(late, departure.At.Sub(due)), append(sinceAsked, departure.At.Sub(asked[name])-leaseTTL)
	}
	return late, sinceAsked
}

// watchDeletes counts an object as gone at the first sign of its deletion, for a Namespace lingers until it is empty.
func watchDeletes(t program.T, objects metadata.ResourceInterface) *batch.Departures[*metav1.PartialObjectMetadata] {
	return batch.Watch[*metav1.PartialObjectMetadata](t, func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		changes, err := objects.Watch(ctx, options)
		if err != nil {
			return nil, err
		}
		told := map[types.UID]bool{}
		return watch.Filter(changes, func(change watch.Event) (watch.Event, bool) {
			object, ok := change.Object.(*metav1.PartialObjectMetadata)
			if !ok || told[object.UID] || change.Type != watch.Deleted && object.DeletionTimestamp == nil {
				return change, false
			}
			told[object.UID] = true
			return watch.Event{Type: watch.Deleted, Object: object}, true
		}), nil
	})
}
