package nodeapi

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/sweepd/sweepd/test/program"
)

// The sample is what users' clusters hold: add others, and never change it.
func TestAStoredReportOpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/report-v1alpha1.json")
	program.Must(t, err)
	var report Report
	program.Must(t, json.Unmarshal(stored, &report))

	// As YAML, both have their keys in one order.
	want, err := yaml.JSONToYAML(stored)
	program.Must(t, err)
	got, err := yaml.Marshal(report)
	program.Must(t, err)
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("the report changed on its way through the agent (-stored +written):\n%s", diff)
	}
}
