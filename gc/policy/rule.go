package policy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync/atomic"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sweepd/sweepd/internal/config"
)

// Rule is a rule that is ready to be tried.
type Rule struct {
	config.Rule
	// Version changes with the rule, and with all that stands between it and an object:
	// the earlier rules of its resource, and the excluded namespaces.
	Version string

	namespaceSelector, selector labels.Selector
	// condition is nil if the rule has none.
	condition *condition
	// position is the rule's place in the settings.
	position int
	// resolved is set once the API server is known to have the rule's resource.
	resolved atomic.Bool
}

// RuleSet holds the rules of each resource, in their order.
type RuleSet map[string][]*Rule

// compile returns the rules of the settings, or a *config.Error.
func compile(rules []config.Rule, excludeNamespaces []string) (RuleSet, error) {
	if problems := slices.Concat(config.CheckRules(rules), CheckConditions(rules)); len(problems) > 0 {
		return nil, &config.Error{Problems: problems}
	}
	set := RuleSet{}
	for i, settings := range rules {
		// The checks above have met any error of these.
		r := &Rule{Rule: settings, position: i}
		r.namespaceSelector, _ = settings.NamespaceSelector.Compile()
		r.selector, _ = settings.Selector.Compile()
		r.condition, _ = compileCondition(settings)

		before := fmt.Sprint(excludeNamespaces)
		if earlier := set[r.Resource]; len(earlier) > 0 {
			before = earlier[len(earlier)-1].Version
		}
		r.Version = version(before, settings)
		set[r.Resource] = append(set[r.Resource], r)
	}
	return set, nil
}

// CheckConditions compiles each rule's CEL.
func CheckConditions(rules []config.Rule) (problems []config.Problem) {
	if len(rules) > config.MaxRules {
		return nil // CheckRules refuses them, and compiling would only make that slow.
	}
	for i, settings := range rules {
		if _, err := compileCondition(settings); err != nil {
			problems = append(problems, config.Problem{Field: fmt.Sprintf("rules[%d].when", i), Detail: err.Error()})
		}
	}
	return problems
}

// NeedsWhole reports whether a resource's rules read more than the metadata.
func (s RuleSet) NeedsWhole(resource string) bool {
	return slices.ContainsFunc(s[resource], func(r *Rule) bool { return r.condition != nil })
}

// version starts with a letter, so that YAML never takes it for a number.
func version(before string, settings config.Rule) string {
	settings.DryRun, settings.Confirm = false, ""
	text, _ := yaml.Marshal(settings) // These types always encode. Unset fields are left out, so a new one changes no version.
	sum := sha256.Sum256(append([]byte(before), text...))
	return fmt.Sprintf("v%x", sum[:5])
}
