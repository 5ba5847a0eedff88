package cluster

import (
	"fmt"
	"strings"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

// Kind is a custom kind with no schema. Its plural is its name in lower case, and an s.
type Kind struct {
	Group, Version, Name string
	Namespaced           bool
}

// Define installs the kind's CRD, and waits until it is established.
func (k Kind) Define(t program.T) {
	t.Helper()
	plural, scope := strings.ToLower(k.Name)+"s", "Cluster"
	if k.Namespaced {
		scope = "Namespaced"
	}
	Apply(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: %[3]s
  names: {plural: %[1]s, kind: %[4]s}
  versions: [{name: %[5]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`, plural, k.Group, scope, k.Name, k.Version))
	// kubectl gives up at once on a CRD that has no conditions yet.
	program.Eventually(t, time.Minute, func() error {
		_, err := program.Try("", "kubectl", "wait", "--for=condition=Established", "crd/"+plural+"."+k.Group)
		return err
	})
}
