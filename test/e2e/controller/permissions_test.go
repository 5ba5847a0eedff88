//go:build e2e

package controller

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/program"
)

// TestPermissionsFollowTheSettings reads the rendered settings as the program does, and holds the rendered roles to them.
func TestPermissionsFollowTheSettings(t *testing.T) {
	t.Parallel() // It needs no cluster, so it runs while TestController waits.
	const sweeping = "resources: [{resource: ciliumnodes.cilium.io}]"
	// Each feature stands alone, so that no other's permissions hide its own.
	off := map[string]string{"finishedJobs": "{ttlAfterSucceeded: 0s, ttlAfterFailed: 0s}", "retries": "{maxAttempts: 0}"}
	features := []struct {
		section, key, beside, zero, on string
		byDefault                      bool
		isOn                           func(config.Controller) bool
	}{
		{"finishedJobs", "ttlAfterSucceeded", "ttlAfterFailed: 0s", "0s", "1h", false, removesJobs},
		{"finishedJobs", "ttlAfterFailed", "ttlAfterSucceeded: 0", "0s", "0.5d", false, removesJobs},
		{"finishedPods", "ttlAfterSucceeded", "", "0s", "1h", false, removesPods},
		{"finishedPods", "ttlAfterFailed", "", "0h0m", "10s", false, removesPods},
		{"retries", "maxAttempts", "", "0", "3", true, func(c config.Controller) bool { return c.Retries.MaxAttempts > 0 }},
		{"nodeObjects", "interval", sweeping, "0s", "1m", true, sweeps},
		{"nodeObjects", "resources", "", "[]", "[{resource: leases.coordination.k8s.io, namespace: agents}]", false, sweeps},
		{"leaderElection", "leaderElect", "resourceNamespace: elections", "false", "true", true, func(c config.Controller) bool { return c.LeaderElection.LeaderElect }},
	}
	for _, feature := range features {
		for state, value := range map[string]string{"unset": "", "null": "null", "empty": `""`, "zero": feature.zero, "on": feature.on} {
			t.Run(feature.section+"."+feature.key+"/"+state, func(t *testing.T) {
				sections := maps.Clone(off)
				entries := []string{feature.beside}
				if value != "" {
					entries = append(entries, feature.key+": "+value)
				}
				sections[feature.section] = "{" + strings.Trim(strings.Join(entries, ", "), ", ") + "}"
				settings := ""
				for section, content := range sections {
					settings += section + ": " + content + ", "
				}
				if isSwitch := feature.on == "true"; isSwitch && (state == "null" || state == "empty") {
					if _, err := chart.Render(t, "controller: {enabled: true, config: {"+settings+"}}"); err == nil {
						t.Errorf("an empty switch was accepted: %s", settings)
					}
					return
				}
				if got, want := feature.isOn(checkPermissions(t, settings)), state == "on" || state != "zero" && feature.byDefault; got != want {
					t.Errorf("with %s the feature is on: %t, want %t", settings, got, want)
				}
			})
		}
	}
	for _, settings := range []string{
		"", "finishedJobs: null, retries: null, nodeObjects: null", `finishedJobs: "", finishedPods: "", retries: "", leaderElection: ""`,
		"finishedJobs: " + off["finishedJobs"] + ", retries: " + off["retries"] + ", rules: [{name: a, resource: pods, state: failed, ttl: 1h}]",
		"rules: [{name: a, resource: secrets, selector: a=b, keep: true}, {name: b, resource: widgets.example.com, all: true, ttl: 1h, dryRun: true}]",
		"rules: [{name: a, resource: persistentvolumeclaims, state: unused, ttl: 30d}, {name: b, resource: namespaces, state: idle, ttl: 1w}]",
		"rules: [{name: a, resource: configmaps, groupBy: app, keepLast: 3}]",
		"dryRun: true, rules: [{name: a, resource: namespaces, state: idle, ttl: 1w}]",
		"dryRun: true, finishedPods: {ttlAfterFailed: 1h}, nodeObjects: {" + sweeping + "}",
	} {
		checkPermissions(t, settings)
	}
}

func removesJobs(c config.Controller) bool { return c.FinishedJobs != config.Finished{} }
func removesPods(c config.Controller) bool { return c.FinishedPods != config.Finished{} }
func sweeps(c config.Controller) bool {
	return c.NodeObjects.Interval > 0 && len(c.NodeObjects.Resources) > 0
}

func checkPermissions(t *testing.T, values string) (settings config.Controller) {
	t.Helper()
	type manifest struct {
		Metadata metav1.ObjectMeta
		Data     map[string]string
		Rules    []rbacv1.PolicyRule
	}
	granted := map[string]bool{}
	for _, object := range chart.Objects[manifest](t, "controller: {enabled: true, config: {"+values+"}}") {
		if !strings.HasPrefix(object.Metadata.Name, "sweepd-controller") {
			continue
		}
		if file, found := object.Data["controller.yaml"]; found {
			var err error
			settings, err = config.Source[config.Controller]{Defaults: config.DefaultController}.Parse([]byte(file))
			program.Must(t, err)
		}
		for _, rule := range object.Rules {
			for _, verb := range rule.Verbs {
				resource := strings.TrimSuffix(strings.Join(rule.Resources, ",")+"."+strings.Join(rule.APIGroups, ","), ".")
				granted[fmt.Sprint(verb, " ", resource, " ", object.Metadata.Namespace)] = true
			}
		}
	}
	if difference := cmp.Diff(needed(settings), granted); difference != "" {
		t.Errorf("with {%s}, -needed +granted:\n%s", values, difference)
	}
	return settings
}

// needed lists the calls that the program makes under some settings.
func needed(c config.Controller) map[string]bool {
	calls := map[string]bool{}
	need := func(on bool, resource, namespace, always, unlessDry string) {
		if !c.DryRun {
			always += " " + unlessDry
		}
		for _, verb := range strings.Fields(always) {
			if on {
				calls[fmt.Sprint(verb, " ", resource, " ", namespace)] = true
			}
		}
	}
	retries := c.Retries.MaxAttempts > 0
	need(removesJobs(c), "jobs.batch", "", "list watch", "delete")
	need(removesPods(c), "jobs.batch", "", "list watch", "")
	need(removesPods(c), "pods", "", "list watch", "delete")
	need(retries, "jobs.batch", "", "get list watch", "create delete")
	need(retries, "cronjobs.batch", "", "list watch", "get patch")
	need(sweeps(c), "nodes", "", "list watch", "get")
	for _, entry := range c.NodeObjects.Resources {
		need(sweeps(c), entry.Resource, entry.Namespace, "list", "delete")
	}
	for _, rule := range c.Rules {
		deletes := !rule.Keep && !rule.DryRun
		need(true, rule.Resource, "", "list watch", "")
		need(deletes, rule.Resource, "", "", "delete")
		need(deletes && rule.TracksUse(), rule.Resource, "", "", "patch")
		need(rule.Resource == "pods", "jobs.batch", "", "list watch", "")
		usable := strings.Contains(" persistentvolumeclaims configmaps secrets ", " "+rule.Resource+" ")
		for user := range strings.FieldsSeq(`pods replicationcontrollers jobs.batch cronjobs.batch
			deployments.apps replicasets.apps statefulsets.apps daemonsets.apps`) {
			need(usable && !rule.Keep, user, "", "list watch", "")
		}
		for _, workload := range []string{"deployments.apps", "statefulsets.apps", "daemonsets.apps", "cronjobs.batch"} {
			need(rule.State == config.StateIdle, workload, "", "list watch", "")
		}
	}
	need(len(calls) > 0, "namespaces", "", "list watch", "")
	need(len(calls) > 0, "events", "", "list", "create")
	leaseNamespace := c.LeaderElection.ResourceNamespace
	if leaseNamespace == "" {
		leaseNamespace = chart.Namespace
	}
	need(len(c.Rules) > 0, "configmaps", leaseNamespace, "get", "create update")
	need(c.LeaderElection.LeaderElect, "leases.coordination.k8s.io", leaseNamespace, "", "get create update")
	return calls
}
