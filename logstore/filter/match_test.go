package filter

import (
	"flag"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTheSearchForLiteralsChangesNoResult(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "5000"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	words := func(all ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(all), 0, 5), func(parts []string) string { return strings.Join(parts, "") })
	}
	patterns := words("a", "ab", "K", "s", "É", "(?i)", "|", "(a|Kb)", "(b|)", "b+", "a*", "(ab)?", "^", "$", ".", "[Aa]", `\x{fffd}`, "a{0}")
	lines := words("a", "b", "ab", "A", "B", "k", "K", "\u212a", "S", "ſ", "é", "É", "\xff")
	rapid.Check(t, func(t *rapid.T) {
		pattern, line := patterns.Draw(t, "pattern"), []byte(lines.Draw(t, "line"))
		want := regexp.MustCompile(pattern).Match(line)
		including, err := Filter{Include: []string{pattern}}.Matcher()
		if err != nil {
			t.Fatal(err)
		}
		excluding, _ := Filter{Exclude: []string{pattern}}.Matcher()
		if including.Match(line) != want || excluding.Match(line) == want {
			t.Fatalf("regexp says %t", want)
		}
	})
}

func TestCostlyPatternsAreRefused(t *testing.T) {
	for pattern, want := range map[string]string{
		"(":                            "missing closing )",
		strings.Repeat("x", 1025):      "longer than 1024",
		strings.Repeat(".{1000}", 100): "too costly",
		"(.{30}){30}.{200}":            "too costly",
	} {
		if _, err := (Filter{Include: []string{pattern}}).Matcher(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: %v", pattern, err)
		}
	}
}

func TestPatternsMatchTheTextThatATerminalShows(t *testing.T) {
	const line = "\x1b[2K\x1b[1;31mERROR\x1b(B\x1b[m: \x1b]8;;https://example.com\x1b\\disk\x1b]8;;\x1b\\ full\r"
	for pattern, want := range map[string]bool{"^ERROR: disk full$": true, "(?i)error: DISK": true, "31": false, "example": false} {
		including, _ := Filter{Include: []string{pattern}}.Matcher()
		excluding, _ := Filter{Exclude: []string{pattern}}.Matcher()
		if including.Match([]byte(line)) != want || excluding.Match([]byte(line)) == want {
			t.Errorf("%s: want %t", pattern, want)
		}
	}
}
