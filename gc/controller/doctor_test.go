package controller

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/test/apistub"
	"github.com/sweepd/sweepd/test/program"
)

func TestTheDoctorFindsBadRules(t *testing.T) {
	installed := func(fields string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: sweepd, name: sweepd-controller}, data: {controller.yaml: %q}}",
			"rules: [{name: a, keep: true, "+fields+"}]")
	}
	check := func(phase string) string {
		return `{apiVersion: v1, kind: Pod, metadata: {namespace: sweepd, name: check, annotations: {sweepd.io/controller-config: x}},
  status: {phase: ` + phase + `, containerStatuses: [{state: {terminated: {message: "rules[0].when: Syntax error"}}}]}}`
	}
	for manifest, want := range map[string]string{
		installed("resource: jobs.batch, when: object.spec.suspend"): "",
		installed("resource: jobs.batch, when: objekt.spec.suspend"): "configmap sweepd/sweepd-controller:1: rules[0].when: at column 1",
		installed("resource: job.batch, all: true"):                  "did you mean jobs.batch",

		check("Succeeded"): "",
		check("Failed"):    "sweepd/check says:\nrules[0].when: Syntax error",
	} {
		faults, err := Diagnose(t.Context(), apistub.Start(t, manifest).Config())
		program.Must(t, err)
		if got := errors.Join(faults...); (got == nil) != (want == "") || !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%s: got %v, want %q", manifest, got, want)
		}
	}
}
