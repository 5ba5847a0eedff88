package rules

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/apistub"
	"github.com/sweepd/sweepd/test/gctest"
	"github.com/sweepd/sweepd/test/program"
)

func newController(t *testing.T, cluster *apistub.Server, settings string) *Controller {
	cfg, err := config.Source[config.Controller]{Defaults: config.DefaultController}.Parse([]byte(settings))
	program.Must(t, err)
	return New(cfg, gctest.SharedFor(t, cfg, cluster.Config(), gc.Options{}), NewMetrics(nil))
}

// object returns the manifest of an object of the app web, created in that year.
func object(kind, name string, year int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: %s,
  metadata: {namespace: default, name: %s, labels: {app: web}, creationTimestamp: "%d-01-01T00:00:00Z"}}`, kind, name, year)
}

func TestWhatAWorkloadRefersToIsInUse(t *testing.T) {
	const (
		claim     = "volumes: [{persistentVolumeClaim: {claimName: x}}]"
		mount     = "volumes: [{configMap: {name: x}}]"
		templates = "spec: {replicas: 0, volumeClaimTemplates: [{metadata: {name: data}}]}"
		settings  = `{maxRuleDeletePercent: 0, rules: [
  {name: claims, resource: persistentvolumeclaims, state: unused, ttl: 1h},
  {name: configs, resource: configmaps, groupBy: app, keepLast: 1},
  {name: secrets, resource: secrets, all: true, ttl: 1h}]}`
	)
	pod := func(spec string) string { return "spec: {" + spec + "}" }
	scaledToZero := func(spec string) string { return "spec: {replicas: 0, template: {" + pod(spec) + "}}" }
	for _, c := range []struct {
		user, fields, object string
		inUse                bool
	}{
		{"batch/v1 CronJob", "spec: {suspend: true, jobTemplate: {spec: {template: {" + pod(claim) + "}}}}", "PersistentVolumeClaim x", true},
		{"apps/v1 Deployment", scaledToZero(claim), "PersistentVolumeClaim x", true},
		{"apps/v1 Deployment", scaledToZero(claim), "PersistentVolumeClaim other", false},
		{"apps/v1 Deployment", scaledToZero(claim), "ConfigMap x", false},
		{"apps/v1 ReplicaSet", scaledToZero(mount), "ConfigMap x", true},
		{"apps/v1 DaemonSet", scaledToZero(mount), "ConfigMap x", true},
		{"v1 ReplicationController", scaledToZero(claim), "PersistentVolumeClaim x", true},
		{"apps/v1 StatefulSet", scaledToZero(claim), "PersistentVolumeClaim x", true},
		{"apps/v1 StatefulSet", templates, "PersistentVolumeClaim data-user-12", true},
		{"apps/v1 StatefulSet", templates, "PersistentVolumeClaim data-user-old-0", false},
		{"batch/v1 Job", scaledToZero(claim), "PersistentVolumeClaim x", true},
		{"batch/v1 Job", scaledToZero(claim) + ", status: {conditions: [{type: Complete, status: 'True'}]}", "PersistentVolumeClaim x", false},
		{"v1 Pod", pod(mount), "ConfigMap x", true},
		{"v1 Pod", pod(mount) + ", status: {phase: Succeeded}", "ConfigMap x", false},
		{"v1 Pod", pod(claim) + ", status: {phase: Succeeded}", "PersistentVolumeClaim x", true},
		{"v1 Pod", pod("volumes: [{name: tmp, ephemeral: {}}]"), "PersistentVolumeClaim user-tmp", true},
		{"v1 Pod", pod("volumes: [{projected: {sources: [{configMap: {name: x}}]}}]"), "ConfigMap x", true},
		{"v1 Pod", pod("initContainers: [{envFrom: [{configMapRef: {name: x}}]}]"), "ConfigMap x", true},
		{"v1 Pod", pod("containers: [{env: [{valueFrom: {secretKeyRef: {name: x}}}]}]"), "Secret x", true},
		{"v1 Pod", pod("volumes: [{csi: {nodePublishSecretRef: {name: x}}}]"), "Secret x", true},
		{"v1 Pod", pod("imagePullSecrets: [{name: x}]"), "Secret x", true},
	} {
		apiVersion, userKind, _ := strings.Cut(c.user, " ")
		kind, name, _ := strings.Cut(c.object, " ")
		user := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: default, name: user}, %s}", apiVersion, userKind, c.fields)
		cluster := apistub.Start(t, user, object(kind, name, 2001), object("ConfigMap", "newest", 2002))
		findings, err := newController(t, cluster, settings).Plan(t.Context(), "")
		program.Must(t, err)
		var found policy.Finding
		for _, finding := range findings {
			if finding.Object.Name == name {
				found = finding
			}
		}
		kept := found.Verdict == gc.Keep(reasonInUse) && strings.EqualFold(found.Detail, "A "+userKind+" refers to it")
		if kept != c.inUse || found.Verdict.Due.IsZero() != c.inUse {
			t.Errorf("%s beside %s: got %+v, %q", c.object, user, found.Verdict, found.Detail)
		}
	}
}

func TestAMountedConfigMapGoesOnlyAfterItsPod(t *testing.T) {
	cluster := apistub.Start(t, object("ConfigMap", "mounted", 2001), object("ConfigMap", "old", 2002), object("ConfigMap", "new", 2003),
		"{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: web}, spec: {volumes: [{configMap: {name: mounted}}]}}")
	c := newController(t, cluster, "rules: [{name: a, resource: configmaps, groupBy: app, keepLast: 1}]")
	apistub.Run(t, c.Run)
	awaitLeft := func(want string) {
		t.Helper()
		program.Eventually(t, 30*time.Second, func() error {
			if got := strings.Join(cluster.Names("ConfigMap"), " "); got != want {
				return fmt.Errorf("%s are left, want %s", got, want)
			}
			return nil
		})
	}
	awaitLeft("mounted new")
	cluster.Delete("Pod", "web")
	awaitLeft("new")
}

func TestTheReplicaSetOfARunningPodIsInUse(t *testing.T) {
	replicaSet := func(name string, year int) string {
		return strings.Replace(object("ReplicaSet", name, year), "v1", "apps/v1", 1)
	}
	cluster := apistub.Start(t, replicaSet("rolled-back-to", 2001), replicaSet("old", 2002), replicaSet("new", 2003), `{apiVersion: v1, kind: Pod,
  metadata: {namespace: default, name: web, labels: {pod-template-hash: a}, ownerReferences: [{kind: ReplicaSet, name: rolled-back-to, controller: true}]}}`)
	findings, err := newController(t, cluster, "rules: [{name: a, resource: replicasets.apps, groupBy: app, keepLast: 1}]").Plan(t.Context(), "")
	program.Must(t, err)
	got := map[string]string{}
	for _, finding := range findings {
		got[finding.Object.Name] = finding.Verdict.Reason
	}
	if want := map[string]string{"rolled-back-to": reasonInUse, "old": policy.ReasonRule, "new": "keep_last"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheBrakeCountsWhatAnUnresolvedRuleBlocks(t *testing.T) {
	cluster := apistub.Start(t, object("Secret", "a", 2001))
	c := newController(t, cluster, `rules: [
  {name: slip, resource: secret.example.com, selector: app=web, keep: true}, {name: all, resource: secrets, all: true, ttl: 1h}]`)
	findings, err := c.Plan(t.Context(), secretsResource)
	program.Must(t, err)
	if len(findings) != 1 || findings[0].Verdict != gc.Keep(policy.ReasonRuleUnresolved) || findings[0].By != "rule/slip" {
		t.Errorf("got %+v", findings)
	}
	if held := *c.enforcers[secretsResource].held.Load(); len(held) != 1 {
		t.Errorf("%d rules are held, so removing the first would let the second delete everything", len(held))
	}
}
