package logs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

const kindPod = "pod"

// shortNames are kubectl's.
var shortNames = map[string]string{
	kindPod: "po", logapi.KindService: "svc", "deployment": "deploy", "replicaset": "rs", "statefulset": "sts",
	"daemonset": "ds", "job": "job", "cronjob": "cj", "replicationcontroller": "rc",
}

// KindOf takes kubectl's spellings of a type, such as deploy, Deployment and deployments.apps.
// It leaves any other as it is, for the kinds of operators.
func KindOf(typed string) string {
	typed, _, _ = strings.Cut(strings.ToLower(typed), ".")
	for kind, short := range shortNames {
		if typed == short || typed == kind+"s" {
			return kind
		}
	}
	return typed
}

// IsKnownKind reports whether typed is one of Kubernetes' own types that have pods.
func IsKnownKind(typed string) bool { return shortNames[KindOf(typed)] != "" }

// WithTarget narrows a selection to POD or TYPE/NAME.
func WithTarget(selection logapi.Selection, target string) (logapi.Selection, error) {
	parts := strings.Split(target, "/")
	switch {
	case len(parts) > 2 || slices.Contains(parts, ""):
		return selection, fmt.Errorf("%.80q is neither POD nor TYPE/NAME, such as web-0 or job/nightly", target)
	case len(parts) == 1 || KindOf(parts[0]) == kindPod:
		selection.Pod = parts[len(parts)-1]
	default:
		selection.Owner = podinfo.Owner{Kind: KindOf(parts[0]), Name: parts[1]}
	}
	if selection.Namespace == "" && selection.Owner.Kind == logapi.KindService {
		return selection, errors.New("a Service needs its namespace: give -n in place of -A")
	}
	return selection, selection.Check()
}
