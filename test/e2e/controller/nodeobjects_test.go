//go:build e2e

package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/nodeobjects"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/test/batch"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/gctest"
	"github.com/sweepd/sweepd/test/program"
)

// defineKinds installs a cluster-scoped CRD for each KIND.GROUP.
func defineKinds(t *testing.T, kinds ...string) {
	t.Helper()
	for _, name := range kinds {
		kind := schema.ParseGroupKind(name)
		cluster.Kind{Group: kind.Group, Version: "v2", Name: kind.Kind}.Define(t)
	}
}

func objects(t *testing.T, name string) dynamic.ResourceInterface {
	kind := schema.ParseGroupKind(name)
	return dynamic.NewForConfigOrDie(batch.Config(t)).Resource(schema.GroupVersionResource{Group: kind.Group, Version: "v2", Resource: strings.ToLower(kind.Kind) + "s"})
}

func newObject(kind, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.ParseGroupKind(kind).WithVersion("v2"))
	object.SetName(name)
	return object
}

func createObject(t *testing.T, kind, name string, change func(metav1.Object)) {
	t.Helper()
	object := newObject(kind, name)
	if change != nil {
		change(object)
	}
	_, err := objects(t, kind).Create(t.Context(), object, metav1.CreateOptions{})
	program.Must(t, err)
}

func names(t *testing.T, kind string) (found []string) {
	t.Helper()
	list, err := objects(t, kind).List(t.Context(), metav1.ListOptions{})
	program.Must(t, err)
	for _, item := range list.Items {
		found = append(found, item.GetName())
	}
	return found
}

// awaitSweeps waits for count whole sweeps that start after now.
func awaitSweeps(t *testing.T, resource string, count float64) {
	t.Helper()
	const metric = "sweepd_node_object_sweeps_total"
	working, label := leader(t), `resource="`+resource+`"`
	working.AwaitMetric(t, working.Metric(t, metric, label)+count+1, metric, label)
}

func testNodeObjects(t *testing.T) {
	const kind = "CiliumNode.cilium.io"
	gone := batch.Watch[*unstructured.Unstructured](t, objects(t, kind).Watch)
	owner, err := api.CoreV1().Namespaces().Get(t.Context(), "default", metav1.GetOptions{})
	program.Must(t, err)
	createObject(t, kind, cluster.Node, nil)
	createObject(t, kind, "annotated", func(o metav1.Object) { o.SetAnnotations(map[string]string{"cilium.io/do-not-gc": "true"}) })
	createObject(t, kind, "kept", func(o metav1.Object) { o.SetAnnotations(map[string]string{"sweepd.io/keep": "true"}) })
	createObject(t, kind, "owned", func(o metav1.Object) {
		o.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: owner.Name, UID: owner.UID}})
	})
	created := time.Now()
	createObject(t, kind, "orphan", nil)
	for name, node := range map[string]string{"of-a-node": cluster.Node, "of-no-node": "nowhere"} {
		createObject(t, "Labelled.example.com", name, func(o metav1.Object) { o.SetLabels(map[string]string{"example.com/node": node}) })
	}

	departure := gone.Await(t, "orphan")
	marked := awaitEvents(t, 1, "default", "orphan", "StaleNodeObject")[0]
	neverEarly(t, "orphan", created.Add(sweepEvery), departure.At)
	neverEarly(t, "orphan, counted from its mark", marked.FirstTimestamp.Add(sweepEvery), departure.At)
	awaitEvents(t, 1, "default", "of-no-node", "StaleNodeObjectDeleted")

	// The Node comes and goes between two sweeps. On a machine too busy for that the object is gone first, which shows nothing.
	for try := 1; ; try++ {
		name := fmt.Sprint("flapping-", try)
		createObject(t, kind, name, nil)
		awaitEvents(t, 1, "default", name, "StaleNodeObject")
		_, err = api.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		program.Must(t, err)
		inTime, left := slices.Contains(names(t, kind), name), time.Now()
		program.Must(t, api.CoreV1().Nodes().Delete(t.Context(), name, metav1.DeleteOptions{}))
		if inTime || try == 3 {
			neverEarly(t, name, left.Add(sweepEvery), gone.Await(t, name).At)
			awaitEvents(t, 2, "default", name, "StaleNodeObject")
			break
		}
	}

	if got, want := names(t, kind), []string{"annotated", "kept", cluster.Node, "owned"}; !slices.Equal(got, want) {
		t.Errorf("%v are left, want %v", got, want)
	}
	if !slices.Contains(names(t, "Labelled.example.com"), "of-a-node") {
		t.Error("an object whose label names a Node is gone")
	}
}

func testLateCRD(t *testing.T) {
	const label = `resource="latecomers.example.com"`
	working := leader(t)
	page, err := program.Get(working.URL + "/metrics")
	program.Must(t, err)
	if !strings.Contains(page, `sweepd_resource_available{controller="nodeobjects",`+label+"} 0") || !strings.Contains(logs(t), "resource=latecomers.example.com problem=missing") {
		t.Error("the missing resource is not reported")
	}
	defineKinds(t, "Latecomer.example.com")
	createObject(t, "Latecomer.example.com", "late", nil)
	awaitEvents(t, 1, "default", "late", "StaleNodeObjectDeleted")
	working.AwaitMetric(t, 1, "sweepd_resource_available", label)
}

// createCrowd comes before the install, so that no sweep sees only a part of it.
func createCrowd(t *testing.T) {
	for i := range 11 {
		createObject(t, "Crowd.example.com", fmt.Sprint("crowd-", i), nil)
	}
}

func testRefusal(t *testing.T) {
	const kind, resource = "Crowd.example.com", "crowds.example.com"
	working := leader(t)
	working.AwaitMetric(t, 1, "sweepd_node_object_sweep_refused", `resource="`+resource+`"`)
	awaitSweeps(t, resource, 1)
	if left, stale := len(names(t, kind)), working.Metric(t, "sweepd_stale_node_objects", `resource="`+resource+`"`); left != 11 || stale != 11 {
		t.Errorf("%d objects are left and %g stale, want 11 of each", left, stale)
	}
	awaitEvents(t, 1, "default", "", "NodeObjectSweepRefused")
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// testRecreated runs a controller in this process, as the chart's service
// account, to step in between its decision and its delete. The installed one ignores the object, which has no label.
func testRecreated(t *testing.T) {
	const kind, name = "Labelled.example.com", "reborn"
	createObject(t, kind, name, nil)
	client := objects(t, kind)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()

	asController, answer := batch.Config(t), make(chan int, 1)
	asController.Impersonate.UserName = account
	asController.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method != http.MethodDelete {
				return next.RoundTrip(request)
			}
			if !strings.HasSuffix(request.URL.Path, "/"+name) {
				return nil, errors.New("that object is another test's")
			}
			defer stop()
			deleteErr := client.Delete(ctx, name, metav1.DeleteOptions{})
			_, createErr := client.Create(ctx, newObject(kind, name), metav1.CreateOptions{})
			response, err := next.RoundTrip(request)
			if err := errors.Join(deleteErr, createErr, err); err != nil {
				t.Error(err)
				return nil, err
			}
			answer <- response.StatusCode
			return response, nil
		})
	})
	settings := config.NodeObjects{Interval: units.Duration(time.Second), Resources: []config.NodeResource{{Resource: "labelleds.example.com"}}}
	controller := nodeobjects.New(config.Controller{NodeObjects: settings}, gctest.Shared(t, asController, gc.Options{}), nodeobjects.NewMetrics(nil))
	defer time.AfterFunc(waitLimit, stop).Stop()
	program.Must(t, controller.Run(ctx))

	if len(answer) == 0 || <-answer != http.StatusConflict || !slices.Contains(names(t, kind), name) {
		t.Errorf("the delete was not refused as a conflict; left are %v", names(t, kind))
	}
}
