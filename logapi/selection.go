package logapi

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sweepd/sweepd/logstore/podinfo"
)

const maxSelector = 4096

// KindService stands in a selection's owner until the caller has looked up the Service's selector.
const KindService = "service"

// Selection chooses pods. Each field that is set narrows it.
type Selection struct {
	// Namespace is empty for all.
	Namespace, Pod string
	// Owner matches any of a pod's owners. Its kind may be in any case, or in the plural.
	Owner podinfo.Owner
	// Labels is a label selector.
	Labels string
	Node   string
	// Newest narrows nothing. It tells that the caller reads only the newest pod named Pod whose UID starts with
	// NewestUID. If that pod exists, other nodes may fail.
	Newest    bool
	NewestUID string
	// Since lets the bucket leave out pods that have only older lines, and NodesOnly all of its pods.
	Since     time.Time
	NodesOnly bool
}

// Check refuses names that Kubernetes would refuse, so that none can mean something else in a path or a rule.
func (s Selection) Check() error {
	err := errors.Join(
		checkName("namespace", s.Namespace, validation.IsDNS1123Label),
		checkName("pod", s.Pod, validation.IsDNS1123Subdomain),
		checkName("node", s.Node, validation.IsDNS1123Subdomain),
		checkName("kind", strings.ToLower(s.Owner.Kind), validation.IsDNS1123Label),
		checkName("owner", s.Owner.Name, validation.IsDNS1123Subdomain),
	)
	switch {
	case err != nil:
		return err
	case (s.Owner.Kind == "") != (s.Owner.Name == ""):
		return errors.New("an owner needs a kind and a name, as in job/nightly")
	case len(s.Labels) > maxSelector:
		return fmt.Errorf("the selector is longer than %d characters", maxSelector)
	}
	if _, err := labels.Parse(s.Labels); err != nil {
		return fmt.Errorf("the selector %q: %w", s.Labels, err)
	}
	return nil
}

func checkName(what, name string, check func(string) []string) error {
	if name != "" && len(check(name)) > 0 {
		return fmt.Errorf("%.80q is not a valid %s name: it takes lower-case letters, digits and dashes", name, what)
	}
	return nil
}

// MatchesName applies the part of the selection that needs no record.
func (s Selection) MatchesName(namespace, pod string) bool {
	return (s.Namespace == "" || s.Namespace == namespace) && (s.Pod == "" || s.Pod == pod)
}

// NeedsRecord reports whether a pod's name is not enough to match it.
func (s Selection) NeedsRecord() bool { return s.Labels != "" || s.Owner.Name != "" }

// RecordMatcher returns the rest of a selection that has passed Check.
func (s Selection) RecordMatcher() func(podinfo.Pod) bool {
	selector, err := labels.Parse(s.Labels)
	isOwner := func(o podinfo.Owner) bool {
		plural, singular := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: o.Kind})
		kind := strings.ToLower(s.Owner.Kind)
		return o.Name == s.Owner.Name && (kind == singular.Resource || kind == plural.Resource)
	}
	return func(pod podinfo.Pod) bool {
		owned := s.Owner.Name == "" || slices.ContainsFunc(pod.Owners, isOwner)
		return err == nil && owned && selector.Matches(labels.Set(pod.Labels))
	}
}

// String describes the selection for a message.
func (s Selection) String() string {
	text := "pod"
	if s.Pod != "" {
		text += " " + s.Pod
	}
	if s.Owner.Name != "" {
		text += " of " + strings.ToLower(s.Owner.Kind) + "/" + s.Owner.Name
	}
	if s.Labels != "" {
		text += " with the labels " + s.Labels
	}
	if s.Namespace != "" {
		text += " in the namespace " + s.Namespace
	}
	if s.Node != "" {
		text += " on the node " + s.Node
	}
	return text
}

// Values encodes all but the namespace, which is part of the path.
func (s Selection) Values() url.Values {
	values := url.Values{}
	for key, value := range map[string]string{
		"pod": s.Pod, "ownerKind": s.Owner.Kind, "ownerName": s.Owner.Name, "labelSelector": s.Labels, "node": s.Node,
	} {
		if value != "" {
			values.Set(key, value)
		}
	}
	if s.Newest {
		values.Set("newest", s.NewestUID)
	}
	if !s.Since.IsZero() {
		values.Set("since", s.Since.UTC().Format(time.RFC3339))
	}
	if s.NodesOnly {
		values.Set("nodesOnly", "true")
	}
	return values
}

// ParseSelection is the reverse of Values.
func ParseSelection(namespace string, values url.Values) (Selection, error) {
	s := Selection{
		Namespace: namespace,
		Pod:       values.Get("pod"),
		Owner:     podinfo.Owner{Kind: values.Get("ownerKind"), Name: values.Get("ownerName")},
		Labels:    values.Get("labelSelector"),
		Node:      values.Get("node"),
		Newest:    values.Has("newest"),
		NewestUID: values.Get("newest"),
		NodesOnly: values.Has("nodesOnly"),
	}
	s.Since, _ = time.Parse(time.RFC3339, values.Get("since")) // Without it, the answer is only longer.
	return s, s.Check()
}
