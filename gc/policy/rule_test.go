package policy

import (
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/program"
)

// compileJobRules takes the fields of rules for Jobs, which are named r0, r1 and so on.
func compileJobRules(t *testing.T, rules ...string) (RuleSet, error) {
	t.Helper()
	text := "rules:\n"
	for i, fields := range rules {
		text += fmt.Sprintf("- {name: r%d, resource: jobs.batch, %s}\n", i, fields)
	}
	settings, err := config.Source[config.Controller]{Defaults: config.DefaultController}.Parse([]byte(text))
	program.Must(t, err)
	return compile(settings.Rules, settings.ExcludeNamespaces)
}

func TestEachResultIsExplained(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	costly := strings.Repeat(ten+".all(x, ", 6) + "object.kind != ''" + strings.Repeat(")", 6)
	for _, c := range []struct{ rule, job, want string }{
		{"ttl: 1h, namespaces: [ci-*]", "", "matches"},
		{"ttl: 1h, namespaces: [ci]", "", "not among its namespaces"},
		{"ttl: 1h, namespaceSelector: team=a", "", "matches"},
		{"ttl: 1h, namespaceSelector: team=b", "", "namespaceSelector"},
		{"ttl: 1h, selector: app=web", "", "its selector"},
		{"ttl: 1h, state: failed", "status: {failed: 1}", "not in its state, failed"},
		{"ttl: 1h, state: failed", "status: {conditions: [{type: Failed, status: 'True'}]}", "matches"},
		{"ttl: 1h, all: true", "metadata: {labels: {helm.sh/hook: test}}", "includeManaged is off"},
		{"ttl: 1h, all: true, includeManaged: true", "metadata: {labels: {helm.sh/hook: test}}", "matches"},
		{"keep: true, all: true", "metadata: {labels: {helm.sh/hook: test}}", "matches"},
		{"ttl: 1h, all: true, includeManaged: true", "spec: {ttlSecondsAfterFinished: 5}", "own ttlSecondsAfterFinished"},
		{"ttl: 1h, all: true, includeManaged: true", "metadata: {labels: {sweepd.io/retry-attempt: '1'}}", "is a retry"},
		{`ttl: 1h, when: "object.spec.parallelism == 1 && object.kind == 'Job'"`, "spec: {parallelism: 1}", "matches"},
		{"ttl: 1h, when: object.spec.parallelism == 1", "spec: {parallelism: 2}", "is false"},
		{"ttl: 1h, when: object.spec.parallelism == 1", "", "failed: no such key: parallelism"},
		{`ttl: 1h, when: "object.spec.?parallelism.orValue(0) == 1"`, "", "is false"},
		{"ttl: 1h, when: object.kind", "", "not true or false"},
		{`ttl: 1h, when: "` + costly + `"`, "", "cost limit exceeded"},
	} {
		set, err := compileJobRules(t, c.rule, "keep: true, all: true")
		program.Must(t, err)
		var job batchv1.Job
		program.Must(t, yaml.Unmarshal([]byte(c.job), &job))
		trials, team := tryRules(set["jobs.batch"], "jobs.batch", gc.Object{Kind: "Job", Namespace: "ci-1"}, &job, false), map[string]string{"team": "a"}
		explained := trials.explain(team)
		first, _ := trials.first(team)
		ends := c.want == "matches" || strings.Contains(explained[0].Result, "condition failed")
		if !strings.Contains(explained[0].Result, c.want) || (first.Name == "r0") != ends || explained[len(explained)-1].Rule != first.Name {
			t.Errorf("%s on {%s}: %s decides, after %v", c.rule, c.job, first.Name, explained)
		}
	}
}

func TestAConditionMayMatchWhereOnlyMetadataIsKnown(t *testing.T) {
	set, err := compileJobRules(t, "keep: true, when: object.spec.suspend")
	program.Must(t, err)
	if r, result := tryRules(set["jobs.batch"], "jobs.batch", gc.Object{}, &metav1.PartialObjectMetadata{}, false).first(nil); r == nil || result != mayMatch {
		t.Errorf("got %v, %d", r, result)
	}
}

func TestABadConditionIsRefused(t *testing.T) {
	for when, want := range map[string]string{
		"object.spec.":             "Syntax error",
		"obj.spec.suspend":         "undeclared reference to 'obj'",
		"size(object)":             "must give true or false",
		"true":                     "does not look at the object",
		"object.kind.matches('(')": "invalid matches argument",
		strings.Repeat("object.a || ", 400) + "true": "size exceeds limit",
	} {
		if _, err := compileJobRules(t, `ttl: 1h, when: "`+when+`"`); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40s: got %v, want %q", when, err, want)
		}
	}
}

func TestAVersionFollowsWhatARuleWouldDelete(t *testing.T) {
	last := func(rules ...string) string {
		set, err := compileJobRules(t, rules...)
		program.Must(t, err)
		return set["jobs.batch"][len(rules)-1].Version
	}
	const guard, rule = "keep: true, selector: a", "ttl: 1h, state: failed"
	base := last(guard, rule)
	if last(guard, rule+", dryRun: true, confirm: "+base) != base {
		t.Error("confirming a rule changes its version")
	}
	if last(guard, "ttl: 1m, state: failed") == base || last("keep: true, selector: b", rule) == base {
		t.Error("the version outlives a change of the rule, or of the one before it")
	}
}
