package manual

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/program"
)

const alertFiles = "deploy/helm/sweepd/alerts/*.yaml"

// find returns the first group of each match in the files, with a file that has it.
func find(t *testing.T, pattern string, globs ...string) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, glob := range globs {
		paths, err := filepath.Glob(filepath.Join(program.Root(t), glob))
		program.Must(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			program.Must(t, err)
			for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
				found[string(match[1])] = path
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("no %s in %s", pattern, globs)
	}
	return found
}

// flatten gives each setting by its path, with its value as one line of YAML.
func flatten(t *testing.T, node *yaml.Node, prefix string, into map[string]string) {
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := prefix+pair[0].Value, pair[1]
		switch value.Kind {
		case yaml.MappingNode:
			flatten(t, value, key+".", into)
		case yaml.SequenceNode:
			value.Style = yaml.FlowStyle
			text, err := yaml.Marshal(value)
			program.Must(t, err)
			into[key] = strings.TrimSpace(string(text))
		default:
			into[key] = value.Value
		}
	}
}

func checkSettings[S config.Settings](t *testing.T, heading string, defaults S) {
	var text bytes.Buffer
	var document yaml.Node
	program.Must(t, config.Format(&text, defaults))
	program.Must(t, yaml.Unmarshal(text.Bytes(), &document))
	actual, listed := map[string]string{}, map[string]string{}
	flatten(t, document.Content[0], "", actual)
	delete(actual, "apiVersion")
	delete(actual, "kind")
	for _, row := range rows(t, "settings.md", heading, "Both programs") {
		listed[row[0]] = strings.Trim(row[1], `"`)
	}
	if diff := cmp.Diff(listed, actual); diff != "" {
		t.Errorf("%s: docs/settings.md (-) differs from the program (+):\n%s", heading, diff)
	}
}

func TestEverySettingIsListedWithItsDefault(t *testing.T) {
	checkSettings(t, "The agent", config.DefaultAgent())
	checkSettings(t, "The controller", config.DefaultController())
}

// Each program's own test holds the metrics page to what it registers.
func TestEveryMetricThatIsNamedExists(t *testing.T) {
	var series []string
	for _, row := range rows(t, "metrics.md", "The agent", "The controller", "Both programs") {
		name, kind := row[0], row[1]
		if series = append(series, name); kind == "histogram" {
			series = append(series, name+"_bucket", name+"_sum", name+"_count")
		}
		if strings.HasSuffix(name, "_total") != (kind == "counter") {
			t.Errorf("%s is listed as a %s", name, kind)
		}
	}
	// Suites and benchmarks are among the files because a misspelt metric reads as zero, which passes many a check.
	files := []string{"*.md", "docs/*.md", alertFiles, "deploy/alert-tests/*", "deploy/helm/sweepd/dashboards/*", "test/e2e/*/*.go", "bench/*/*.go"}
	for name, file := range find(t, `\b(sweepd_\w+)`, files...) {
		// A page may speak of a family, as in sweepd_workqueue_*.
		if !slices.ContainsFunc(series, func(s string) bool { return s == name || strings.HasSuffix(name, "_") && strings.HasPrefix(s, name) }) {
			t.Errorf("%s names %s, which does not exist", file, name)
		}
	}
}

func TestEveryAlertHasARunbookEntryAndACase(t *testing.T) {
	entries := find(t, `(?m)^### (\w+)$`, "docs/monitoring.md")
	cases := find(t, `alertname: (\w+)`, "deploy/alert-tests/*.yaml")
	links := find(t, `runbook_url: \S+/docs/monitoring.md#(\w+)`, alertFiles)
	for alert := range find(t, `- alert: (\w+)`, alertFiles) {
		if links[strings.ToLower(alert)] == "" {
			t.Errorf("%s has no runbook_url", alert)
		}
		if entries[alert] == "" || cases[alert] == "" {
			t.Errorf("%s has its runbook entry in %q and its promtool case in %q", alert, entries[alert], cases[alert])
		}
	}
}

func TestEveryReasonOfTheNodesCollectorIsExplained(t *testing.T) {
	page := Page(t, "node-collection.md")
	for reason := range find(t, `(?m)^\t\w+ += "(\w+)"$`, "gc/node/item.go", "agent/report/report.go") {
		if !strings.Contains(page, "`"+reason+"`") {
			t.Errorf("docs/node-collection.md lacks %s", reason)
		}
	}
}
