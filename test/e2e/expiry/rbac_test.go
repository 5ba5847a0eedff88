//go:build e2e

package expiry

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/sweepd/sweepd/test/chart"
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
		listed + ", cleanupJobs: {enabled: false}": expiring,
		listed + ", dryRun: true":                  reading,
	} {
		var got []string
		for _, role := range chart.Objects[rbacv1.ClusterRole](t, "controller: {enabled: true, config: {"+settings+"}}") {
			if !strings.HasSuffix(role.Name, "-expiry") {
				continue
			}
			for _, rule := range role.Rules {
				got = append(got, fmt.Sprintf("%q %v %v", rule.APIGroups, rule.Resources, rule.Verbs))
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", settings, diff)
		}
	}
	if _, err := chart.Render(t, "controller: {enabled: true, config: {cleanupJobs: {enabled: null}}}"); err == nil || !strings.Contains(err.Error(), "cleanupJobs/enabled") {
		t.Errorf("an empty switch was not refused: %v", err)
	}
	if _, err := chart.Render(t, `controller: {enabled: true, config: {expiry: {resources: ["*"]}}}`); err == nil || !strings.Contains(err.Error(), "is not a plural and a group") {
		t.Errorf("a wildcard was not refused as one: %v", err)
	}
}
