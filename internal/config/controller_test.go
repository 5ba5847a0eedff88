package config

import (
	"errors"
	"testing"
)

func TestControllerRules(t *testing.T) {
	source := Source[Controller]{Defaults: DefaultController}
	for content, field := range map[string]string{
		`excludeNamespaces: ["a,b"]`:                                             "excludeNamespaces[0]",
		`excludeNamespaces: [a, "b["]`:                                           "excludeNamespaces[1]",
		`maxDeletesPerSecond: -1`:                                                "maxDeletesPerSecond",
		`retries: {maxAttempts: -1}`:                                             "retries.maxAttempts",
		`leaderElection: {resourceNamespace: A}`:                                 "leaderElection.resourceNamespace",
		`nodeObjects: {interval: 5ms}`:                                           "nodeObjects.interval",
		`nodeObjects: {maxStalePercent: 101}`:                                    "nodeObjects.maxStalePercent",
		`nodeObjects: {resources: [{resource: CiliumNode}]}`:                     "nodeObjects.resources[0].resource",
		`nodeObjects: {resources: [{resource: nodes}]}`:                          "nodeObjects.resources[0].resource",
		`nodeObjects: {resources: [{resource: a, nodeNameLabel: "!x"}]}`:         "nodeObjects.resources[0].nodeNameLabel",
		`nodeObjects: {resources: [{resource: a, namespace: b}, {resource: a}]}`: "nodeObjects.resources[1]",
	} {
		_, err := source.Parse([]byte(content))
		if got, _ := errors.AsType[*Error](err); got == nil || len(got.Problems) != 1 || got.Problems[0].Field != field {
			t.Errorf("%s: got %v, want one problem with %s", content, err, field)
		}
	}
	const good = `{excludeNamespaces: ["openshift-*"], nodeObjects: {interval: 0s, resources: [{resource: a, namespace: b}, {resource: a, namespace: c}]}}`
	if _, err := source.Parse([]byte(good)); err != nil {
		t.Error(err)
	}
}
