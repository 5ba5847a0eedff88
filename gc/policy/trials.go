package policy

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/clip"
)

// trialResult is what came of trying one rule on one object.
type trialResult uint8

// The first three results end the search for an object's rule.
const (
	matched trialResult = iota
	// conditionFailed means that the condition gave an error, or cost too much.
	conditionFailed
	// mayMatch means that the rule needs more of the object than its metadata.
	mayMatch
	// unresolved means that the rule names another resource, which was not found.
	unresolved
	otherResource
	otherNamespace
	otherNamespaceLabels
	otherLabels
	otherState
	isManaged
	hasOwnTTL
	isRetry
	isStatic
	conditionFalse
)

var explanations = map[trialResult]string{
	matched:              "matches",
	conditionFailed:      "its condition failed",
	mayMatch:             "may match",
	unresolved:           "might be meant for it, since the API server has no such resource",
	otherNamespace:       "the namespace is not among its namespaces",
	otherNamespaceLabels: "the namespace's labels do not fit its namespaceSelector",
	otherLabels:          "the labels do not fit its selector or groupBy",
	otherState:           "the object is not in its state",
	isManaged:            "the object has an owner, or a GitOps or Helm marker, and includeManaged is off",
	hasOwnTTL:            "the Job has its own ttlSecondsAfterFinished",
	isRetry:              "the Job is a retry, which its CronJob's limits govern",
	isStatic:             "the pod is static",
	conditionFalse:       "its condition is false",
}

// trials are the results of a resource's rules on one version of an object. A namespace's
// labels can change without the object, so they are applied when the results are read.
type trials struct {
	resource string
	// rules are the candidates for the resource.
	rules []*Rule
	// results ends early if no later rule can be reached.
	results []trialResult
	// failures holds the error of each rule that conditionFailed.
	failures map[*Rule]string
	// namespaced is false if namespaceSelector is already in the results.
	namespaced bool
}

// Trial is one rule's result, for people.
type Trial struct {
	Rule   string `json:"rule"`
	Result string `json:"result"`
}

// tryRules returns nil if none of the rules has a say. optsIn stands for includeManaged.
func tryRules(rules []*Rule, resource string, about gc.Object, object metav1.Object, optsIn bool) *trials {
	if !slices.ContainsFunc(rules, func(r *Rule) bool { return r.Resource == resource || !r.resolved.Load() }) {
		return nil
	}
	t := &trials{resource: resource, rules: rules, results: make([]trialResult, 0, len(rules)), namespaced: about.Namespace != ""}
	subject := newSubject(resource, about, object, optsIn)
	for _, r := range rules {
		result, err := r.try(subject)
		t.results = append(t.results, result)
		if err != nil && t.failures == nil {
			t.failures = map[*Rule]string{}
		}
		if err != nil {
			t.failures[r] = clip.Line(err.Error())
		}
		if result <= mayMatch && r.namespaceSelector.Empty() {
			break
		}
	}
	return t
}

// first returns the first rule that matches, may match or failed, or nil. t may be nil.
func (t *trials) first(namespaceLabels map[string]string) (*Rule, trialResult) {
	if t == nil {
		return nil, mayMatch
	}
	for i, result := range t.results {
		if result <= mayMatch && t.resultIn(i, namespaceLabels) == result {
			return t.rules[i], result
		}
	}
	return nil, mayMatch
}

// blocker returns the first unresolved rule that comes before the one that first returns, or nil. t may be nil.
func (t *trials) blocker(namespaceLabels map[string]string) *Rule {
	if t == nil {
		return nil
	}
	for i := range t.results {
		switch result := t.resultIn(i, namespaceLabels); {
		case result <= mayMatch:
			return nil
		case result == unresolved:
			return t.rules[i]
		}
	}
	return nil
}

// explain returns each rule's result, up to the one that first returns. t may be nil.
func (t *trials) explain(namespaceLabels map[string]string) (explained []Trial) {
	if t == nil {
		return nil
	}
	for i := range t.results {
		r, result := t.rules[i], t.resultIn(i, namespaceLabels)
		if r.Resource != t.resource && result != unresolved {
			continue
		}
		trial := Trial{Rule: r.Name, Result: explanations[result]}
		switch result {
		case conditionFailed:
			trial.Result += ": " + t.failures[r]
		case unresolved:
			trial.Result += ": " + r.Resource
		case otherState:
			trial.Result += ", " + r.State
		}
		if explained = append(explained, trial); result <= mayMatch {
			break
		}
	}
	return explained
}

func (t *trials) resultIn(i int, namespaceLabels map[string]string) trialResult {
	if t.results[i] == unresolved && t.rules[i].resolved.Load() {
		return otherResource
	}
	if t.namespaced && t.results[i] != otherNamespace && !t.rules[i].namespaceSelector.Matches(labels.Set(namespaceLabels)) {
		return otherNamespaceLabels
	}
	return t.results[i]
}
