package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/test/program"
)

// mostWords is for the README and the pages under docs together, counted as by wc -w.
const mostWords = 25_000

func TestTheManualIsShort(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(program.Root(t), "docs", "*.md"))
	program.Must(t, err)
	pages = append(pages, filepath.Join(program.Root(t), "README.md"))

	words := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		program.Must(t, err)
		words += len(strings.Fields(string(text)))
	}
	if words > mostWords {
		t.Errorf("the manual has %d words, and may have %d", words, mostWords)
	}
}
