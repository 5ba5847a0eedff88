package config

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sweepd/sweepd/internal/config/units"
)

// MaxRules is how many rules there may be.
const MaxRules = 200

// The states that a rule can ask for.
const (
	StateSucceeded = "succeeded"
	StateFailed    = "failed"
	StateEvicted   = "evicted"
	StatePending   = "pending"
	StateUnused    = "unused"
	StateIdle      = "idle"
)

var statesOf = map[string][]string{
	"jobs.batch":             {StateSucceeded, StateFailed},
	"pods":                   {StateSucceeded, StateFailed, StateEvicted, StatePending},
	"persistentvolumeclaims": {StateUnused},
	"namespaces":             {StateIdle},
}

// Rule says what becomes of some objects of one resource. The manual explains each field.
type Rule struct {
	Name              string         `yaml:"name"`
	Resource          string         `yaml:"resource"`
	Namespaces        []string       `yaml:"namespaces,omitempty"`
	NamespaceSelector Selector       `yaml:"namespaceSelector,omitempty"`
	Selector          Selector       `yaml:"selector,omitempty"`
	State             string         `yaml:"state,omitempty"`
	When              string         `yaml:"when,omitempty"`
	All               bool           `yaml:"all,omitempty"`
	IncludeManaged    bool           `yaml:"includeManaged,omitempty"`
	TTL               units.Duration `yaml:"ttl,omitempty"`
	Keep              bool           `yaml:"keep,omitempty"`
	KeepLast          int            `yaml:"keepLast,omitempty"`
	GroupBy           string         `yaml:"groupBy,omitempty"`
	DryRun            bool           `yaml:"dryRun,omitempty"`
	Confirm           string         `yaml:"confirm,omitempty"`
}

// CheckRules returns what is wrong with rules, but for their conditions: the agent must not link a CEL compiler.
func CheckRules(rules []Rule) []Problem {
	var p problems
	if len(rules) > MaxRules {
		p.require(false, "rules", fmt.Sprintf("may have %d entries at most", MaxRules))
		return p
	}
	for i, rule := range rules {
		field := indexed("rules", i)
		p.require(len(validation.IsDNS1123Label(rule.Name)) == 0, field+".name",
			fmt.Sprintf("%q is not a name of small letters, digits and dashes", rule.Name))
		p.require(!slices.ContainsFunc(rules[:i], func(earlier Rule) bool { return earlier.Name == rule.Name }),
			field+".name", rule.Name+" is the name of an earlier rule")
		rule.checkMatch(&p, field)
		rule.checkAction(&p, field)
	}
	return p
}

func (r Rule) checkMatch(p *problems, field string) {
	badResource := resourceProblem(r.Resource)
	p.require(badResource == "", field+".resource", badResource)
	requireNamespacePatterns(p, field+".namespaces", r.Namespaces)
	for key, selector := range map[string]Selector{"namespaceSelector": r.NamespaceSelector, "selector": r.Selector} {
		_, err := selector.Compile()
		p.require(err == nil, field+"."+key, fmt.Sprint(err))
	}
	states := cmp.Or(strings.Join(statesOf[r.Resource], ", "), "none, so use when")
	p.require(badResource != "" || r.State == "" || slices.Contains(statesOf[r.Resource], r.State), field+".state",
		fmt.Sprintf("%q is not a state of %s, which has %s", r.State, r.Resource, states))

	// Only a pattern of stars matches a character that no name has, alone and in a row.
	anyName := func(pattern string) bool {
		one, _ := path.Match(pattern, "_")
		many, _ := path.Match(pattern, "___")
		return one && many
	}
	everywhere := len(r.Namespaces) == 0 || slices.ContainsFunc(r.Namespaces, anyName)
	narrows := !everywhere || !r.NamespaceSelector.IsZero() || !r.Selector.IsZero() || r.State != "" || r.When != "" || r.GroupBy != ""
	p.require(narrows || r.All, field, "would match every object of "+r.Resource+": narrow it, or say all: true")
}

func (r Rule) checkAction(p *problems, field string) {
	deletes := r.TTL > 0 || r.KeepLast != 0
	p.require(deletes || r.Keep, field+".ttl", "must be above zero, unless the rule has keep or keepLast")
	p.require(!deletes || !r.Keep, field+".keep", "cannot stand with ttl or keepLast")
	p.require(r.KeepLast >= 0, field+".keepLast", "must be 1 or more")
	p.require(!r.TracksUse() || r.TTL > 0 && r.KeepLast == 0, field+".state", r.State+" needs a ttl, and no keepLast")
	p.require(r.GroupBy == "" || r.KeepLast > 0, field+".groupBy", "needs keepLast")
	p.require(r.GroupBy == "" || len(validation.IsQualifiedName(r.GroupBy)) == 0, field+".groupBy",
		fmt.Sprintf("%q is not the key of a label", r.GroupBy))
}

// TracksUse reports whether the rule's state depends on other objects than the one that it judges.
func (r Rule) TracksUse() bool { return r.State == StateUnused || r.State == StateIdle }
