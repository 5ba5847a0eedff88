// Package manual reads the pages under docs, so that tests can hold them to the code.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sweepd/sweepd/test/program"
)

// Page returns the text of a page, such as metrics.md.
func Page(t program.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(program.Root(t), "docs", name))
	program.Must(t, err)
	return string(text)
}

// rows returns the cells, without backquotes, of the table rows that start with code, under those second-level headings.
func rows(t program.T, page string, headings ...string) (found [][]string) {
	t.Helper()
	for section := range strings.SplitSeq(Page(t, page), "\n## ") {
		heading, body, _ := strings.Cut(section, "\n")
		for line := range strings.Lines(body) {
			if slices.Contains(headings, heading) && strings.HasPrefix(line, "| `") {
				cells := strings.Split(strings.ReplaceAll(line, "`", ""), "|")[1:]
				for i := range cells {
					cells[i] = strings.TrimSpace(cells[i])
				}
				found = append(found, cells)
			}
		}
	}
	return found
}

var (
	// A Desc shows its name and labels only in its String.
	descPattern  = regexp.MustCompile(`fqName: "(sweepd_\w+)".*constLabels: \{(.*)\}, variableLabels: \{(.*)\}\}`)
	labelPattern = regexp.MustCompile(`(\w+)(="[^"]*")?`)
)

func labelNames(list string) (names []string) {
	for _, match := range labelPattern.FindAllStringSubmatch(list, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return names
}

// CheckMetrics fails unless the metrics page lists, for both programs and under
// this one's heading, exactly the metrics and labels that it registers.
func CheckMetrics(t program.T, heading string, registry *prometheus.Registry) {
	t.Helper()
	descs := make(chan *prometheus.Desc)
	go func() {
		defer close(descs)
		registry.Describe(descs) // Unlike a scrape, this has the metrics with no series yet.
	}()
	registered, listed := map[string][]string{}, map[string][]string{}
	for desc := range descs {
		if match := descPattern.FindStringSubmatch(desc.String()); match != nil {
			registered[match[1]] = labelNames(match[2] + "," + match[3])
		}
	}
	for _, row := range rows(t, "metrics.md", heading, "Both programs") {
		listed[row[0]] = labelNames(row[2])
	}
	if diff := cmp.Diff(listed, registered); diff != "" {
		t.Fatalf("docs/metrics.md (-) differs from the program (+):\n%s", diff)
	}
}
