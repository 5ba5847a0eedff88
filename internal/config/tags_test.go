package config

import (
	"fmt"
	"strings"
	"testing"
)

const oldJobs = "rules:\n- name: old\n  resource: jobs.batch\n  ttl: 1h\n"

func parseController(content string) (Controller, error) {
	return Source[Controller]{Defaults: DefaultController, Path: "f"}.Parse([]byte(content))
}

func TestAnUnquotedNegationIsRefused(t *testing.T) {
	for _, line := range []string{
		`when: ! object.metadata.name.startsWith("prod-")`,
		`when: !has(object.status) || true`,
		`when: !object.metadata.name.startsWith("prod-")`,
		`when: !! has(object.status)`,
		`when: &a ! has(object.status)`,
		`when: ! "has(object.status)"`,
		`when: !<!> has(object.status)`,
		`selector: !important`,
		`selector: !important, team=ci`,
		`namespaceSelector: ! prod`,
		`namespaces: [! prod]`,
		`namespaces: ! [prod]`,
		`selector: {matchLabels: {! team: ci}}`,
		`state: !!str failed`,
	} {
		content := oldJobs + "  " + line + "\n"
		for form, content := range map[string]string{
			"plain":  content,
			"CRLF":   "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n"),
			"UTF-16": "\xff\xfe" + strings.Join(strings.Split(content, ""), "\x00") + "\x00",
			"values": "controller:\n config:\n  " + strings.ReplaceAll(content, "\n", "\n  "),
		} {
			_, err := parseController(content)
			if err == nil || form != "UTF-16" && !strings.Contains(err.Error(), "quotes") {
				t.Errorf("%s, %s: got %v", line, form, err)
			}
		}
	}
	if _, err := agentFile.Parse([]byte("observeOnly: ! false")); err == nil || !strings.Contains(err.Error(), "line 1: YAML takes") {
		t.Errorf("the agent's file: got %v", err)
	}
}

func TestANegationThatIsTextStays(t *testing.T) {
	for line, want := range map[string]string{
		`when: '! has(object.status)'`:        "! has(object.status)",
		`when: "!!has(object.status)" # Yes!`: "!!has(object.status)",
		"when: |\n    ! has(object.status)":   "! has(object.status)",
		"when: true &&\n    ! has(object.a)":  "true && ! has(object.a)",
		`when: object.kind != "Job"`:          `object.kind != "Job"`,
	} {
		content := oldJobs + "  " + line + "\n"
		for _, content := range []string{content, "image: {tag: a}\ncontroller:\n config:\n  " + strings.ReplaceAll(content, "\n", "\n  ")} {
			if got, err := parseController(content); err != nil || got.Rules[0].When != want {
				t.Errorf("%s: got %+v, %v", content, got.Rules, err)
			}
		}
	}
}

func TestAnEmptySafetySwitchIsRefused(t *testing.T) {
	for _, empty := range []string{"", "null", "~", `""`, `" "`} {
		for _, content := range []string{"observeOnly: %s", "gc:\n dryRun: %s", "nodeOverrides:\n- nodeSelector: {a: b}\n  config:\n   observeOnly: %s"} {
			if _, err := agentFile.Parse(fmt.Appendf(nil, content, empty)); err == nil || !strings.Contains(err.Error(), "is empty") {
				t.Errorf("%s with %q: got %v", content, empty, err)
			}
		}
		const nodeObjects = "nodeObjects:\n resources:\n - resource: leases.coordination.k8s.io\n   "
		for _, content := range []string{
			"dryRun: %s", "excludeNamespaces: %s", "cleanupJobs:\n enabled: %s", nodeObjects + "namespace: %s", nodeObjects + "nodeNameLabel: %s",
		} {
			if _, err := parseController(fmt.Sprintf(content, empty)); err == nil || !strings.Contains(err.Error(), "is empty") {
				t.Errorf("%s with %q: got %v", content, empty, err)
			}
		}
	}
}

func TestASettingBesideTheChartsValuesIsNotIgnored(t *testing.T) {
	if _, err := agentFile.Parse([]byte("observeOnly: true\nagent: {config: {containerLogMaxFiles: 2}}")); err == nil {
		t.Error("it was accepted")
	}
}
