package controller

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/test/apistub"
	"github.com/sweepd/sweepd/test/program"
)

// memberOfShop refuses what RBAC refuses to a user with a role in the namespace shop, and the chart's for plans.
type memberOfShop struct{ next http.RoundTripper }

func (m memberOfShop) RoundTrip(request *http.Request) (*http.Response, error) {
	path := request.URL.Path
	isDiscovery := strings.Count(strings.Replace(path, "/api/", "/apis/core/", 1), "/") <= 3
	if isDiscovery || strings.Contains(path, "/namespaces/shop") || strings.HasSuffix(path, "/sweepd-controller-rules") {
		return m.next.RoundTrip(request)
	}
	return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader("")), Request: request}, nil
}

func TestADeveloperCanAskAboutTheirOwnNamespace(t *testing.T) {
	cluster := apistub.Start(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: dev}}}",
		"{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: web}, spec: {volumes: [{configMap: {name: mounted}}]}}")
	for _, object := range [][2]string{{"shop", "old"}, {"shop", "mounted"}, {"default", "others"}} {
		cluster.Create(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, creationTimestamp: "2001-01-01T00:00:00Z"}}`,
			object[0], object[1]))
	}
	settings, err := SettingsSource("").Parse([]byte(`
maxRuleDeletePercent: 1
nodeObjects: {resources: [{resource: ciliumnodes.cilium.io}]}
rules:
- {name: configs, resource: configmaps, namespaceSelector: env=dev, ttl: 1h}
- {name: spaces, resource: namespaces, when: "object.metadata.name == 'shop'", keep: true}
- {name: nodes, resource: nodes, selector: a=b, ttl: 1h}`))
	program.Must(t, err)
	api := cluster.Config()
	api.Wrap(func(next http.RoundTripper) http.RoundTripper { return memberOfShop{next} })
	target := Target{API: api, Settings: settings, ControllerNamespace: "sweepd", DefaultNamespace: "shop"}

	plan, err := MakePlan(t.Context(), target)
	program.Must(t, err)
	if plan.OnlyNamespace != "shop" || len(plan.Delete) != 1 || plan.Delete[0].Name != "old" {
		t.Errorf("the plan is %+v", plan)
	}
	mustGive := func(typeName, name, reason string) {
		t.Helper()
		if answer, err := Why(t.Context(), target, typeName, name); err != nil || answer.Reason != reason {
			t.Errorf("%s/%s: got %+v and %v, want %s", typeName, name, answer, err, reason)
		}
	}
	mustGive("configmap", "old", policy.ReasonRule)
	mustGive("configmap", "mounted", "in_use")
	mustGive("namespace", "shop", policy.ReasonRuleKeep)

	built, err := target.build("")
	program.Must(t, err)
	cluster.Create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: sweepd, name: sweepd-controller-rules}, data: {configs: held " +
		built.Policy.Rules()["configmaps"][0].Version + "}}")
	mustGive("configmap", "old", policy.ReasonRuleHeld)

	target.Namespace = "default"
	if plan, err := MakePlan(t.Context(), target); plan != nil || !apierrors.IsForbidden(err) {
		t.Errorf("for another namespace, got %+v and %v", plan, err)
	}
}
