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

// KindOf returns the kind of one of Kubernetes' own types. It leaves the name of any other as it is.
func KindOf(typed string) string {
	if kind, ok := podinfo.KindNamed(typed); ok {
		typed = kind.Name
	}
	name, _, _ := strings.Cut(strings.ToLower(typed), ".")
	return name
}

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
