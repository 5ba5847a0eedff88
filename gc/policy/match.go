package policy

import (
	"cmp"
	"path"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sweepd/sweepd/gc"
)

// subject is what the rules look at, each part worked out once.
type subject struct {
	resource string
	// namespace is a Namespace's own name, and empty for any other cluster-scoped object.
	namespace   string
	isNamespace bool
	labels      labels.Set
	state       string
	exemption   trialResult
	// whole is nil if there is only metadata.
	whole func() (*unstructured.Unstructured, error)
}

func newSubject(resource string, about gc.Object, object metav1.Object, optsIn bool) subject {
	s := subject{resource: resource, namespace: about.Namespace, isNamespace: resource == "namespaces", labels: object.GetLabels()}
	if s.isNamespace {
		s.namespace = about.Name
	}
	s.state, _ = StateOf(object)
	if s.exemption = exemption(object, s.state); s.exemption == isManaged && optsIn {
		s.exemption = matched
	}
	if _, partial := object.(*metav1.PartialObjectMetadata); !partial {
		s.whole = sync.OnceValues(func() (*unstructured.Unstructured, error) {
			return asUnstructured(about.APIVersion, about.Kind, object)
		})
	}
	return s
}

func (r *Rule) try(s subject) (trialResult, error) {
	inNamespace := func(pattern string) bool {
		matches, _ := path.Match(pattern, s.namespace) // compile has checked the pattern.
		return matches && s.namespace != ""
	}
	// Keeping harms no owner, so a rule that keeps takes any object.
	exempt := s.exemption != matched && !r.Keep && (s.exemption != isManaged || !r.IncludeManaged)
	switch {
	case len(r.Namespaces) > 0 && !slices.ContainsFunc(r.Namespaces, inNamespace):
		return otherNamespace, nil
	case s.namespace == "" && !r.namespaceSelector.Empty(), s.isNamespace && !r.namespaceSelector.Matches(s.labels):
		return otherNamespaceLabels, nil
	case !r.selector.Matches(s.labels), r.GroupBy != "" && !s.labels.Has(r.GroupBy):
		return otherLabels, nil
	case r.Resource != s.resource:
		return unresolved, nil
	case !r.TracksUse() && cmp.Or(r.State, s.state) != s.state:
		return otherState, nil
	case exempt:
		return s.exemption, nil
	case r.condition == nil:
		return matched, nil
	case s.whole == nil:
		return mayMatch, nil
	}
	whole, err := s.whole()
	if err != nil {
		return conditionFailed, err
	}
	switch holds, err := r.condition.holds(whole); {
	case err != nil:
		return conditionFailed, err
	case !holds:
		return conditionFalse, nil
	}
	return matched, nil
}
