//go:build e2e

package expiry_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/program"
)

func TestPermissionsFollowTheSettings(t *testing.T) {
	const listed = "expiry: {resources: [secrets, widgets.example.com]}"
	reading := []string{`[""] [secrets] [list watch]`, `["example.com"] [widgets] [list watch]`}
	expiring := []string{`[""] [secrets] [list watch get patch delete]`, `["example.com"] [widgets] [list watch get patch delete]`}
	withJobs := append(expiring[:2:2], `["batch"] [jobs] [list watch get create patch delete]`, `[""] [configmaps serviceaccounts] [get]`)
	for settings, want := range map[string][]string{
		"":                          nil,
		"expiry: null":              nil,
		"expiry: {}":                nil,
		"expiry: {resources: null}": nil,
		"expiry: {resources: []}":   nil,
		listed:                      withJobs,
		listed + ", cleanupJobs: {enabled: null}":  withJobs,
		listed + ", cleanupJobs: {enabled: false}": expiring,
		listed + ", dryRun: true":                  reading,
	} {
		manifests, err := chart.Render(t, "controller: {enabled: true, config: {"+settings+"}}")
		program.Must(t, err)
		var got []string
		for manifest := range strings.SplitSeq(manifests, "\n---\n") {
			var role rbacv1.ClusterRole
			if strings.Contains(manifest, "templates/expiry-rbac.yaml") {
				program.Must(t, yaml.Unmarshal([]byte(manifest), &role))
			}
			for _, rule := range role.Rules {
				got = append(got, fmt.Sprintf("%q %v %v", rule.APIGroups, rule.Resources, rule.Verbs))
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", settings, diff)
		}
	}
	if _, err := chart.Render(t, `controller: {enabled: true, config: {expiry: {resources: ["*"]}}}`); err == nil {
		t.Error("a wildcard was granted")
	}
}
