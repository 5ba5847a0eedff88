package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEveryTestThatIsNamedExists(t *testing.T) {
	tests := find(t, `func (Test\w+)`, "*/*_test.go", "*/*/*_test.go", "*/*/*/*_test.go")
	for name, page := range find(t, "`(Test\\w+)`", "*.md", "docs/*.md") {
		if tests[name] == "" {
			t.Errorf("%s names %s, which does not exist", page, name)
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	heading, unspoken := regexp.MustCompile(`(?m)^#+ (.*)$`), regexp.MustCompile(`[^\w -]`)
	for _, pages := range []string{"*.md", "docs/*.md"} {
		for link, page := range find(t, `\]\(([^#):][^):]*)\)`, pages) {
			file, anchor, _ := strings.Cut(link, "#")
			path := filepath.Join(filepath.Dir(page), file)
			_, err := os.Stat(path)
			found := err == nil && anchor == ""
			text, _ := os.ReadFile(path) // A directory has no headings.
			for _, match := range heading.FindAllStringSubmatch(string(text), -1) {
				found = found || anchor == strings.ReplaceAll(unspoken.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
			}
			if !found {
				t.Errorf("%s links to %s, which is not there", page, link)
			}
		}
	}
}
