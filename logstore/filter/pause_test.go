package filter

import (
	"strings"
	"testing"

	"github.com/sweepd/sweepd/test/program"
)

func TestPausesChangeNoResult(t *testing.T) {
	long := strings.Repeat("a é\xff", 16<<10)
	for _, pattern := range []string{`[a-z ]{40}[0-9]`, `^a .*\d$`, `\bé\b|\d+$`, `(?i)É.A \S{2}7`, `[^\x00-\x7f]{3}|b{9}`} {
		for _, line := range []string{long, long + "7", long + strings.Repeat("b", 40) + "7"} {
			plain, err := Filter{Include: []string{pattern}}.Matcher()
			program.Must(t, err)
			pausing := *plain
			pausing.Pause = func() bool { return true }
			if got, want := pausing.Match([]byte(line)), plain.Match([]byte(line)); got != want {
				t.Errorf("%s on a line that ends in %q: got %t", pattern, line[len(line)-9:], got)
			}
		}
	}
}

func TestCostlyMatchesPauseWithinALineAndBetweenShortOnes(t *testing.T) {
	for _, length := range []int{100, 10000} {
		matcher, err := Filter{Include: []string{`[a-z ]{490}[0-9]`}}.Matcher()
		program.Must(t, err)
		pauses := 0
		matcher.Pause = func() bool { pauses++; return true }
		for range 10000 / length {
			matcher.Match([]byte(strings.Repeat("a", length)))
		}
		if pauses < 10 {
			t.Errorf("lines of %d bytes gave %d pauses", length, pauses)
		}
	}
}

func TestAStoppedMatcherWantsNoLine(t *testing.T) {
	matcher, err := Filter{Exclude: []string{`[a-z ]{490}[0-9]`}}.Matcher()
	program.Must(t, err)
	matcher.Pause = func() bool { return false }
	if matcher.Match([]byte(strings.Repeat("a", 10000)+"7")) || matcher.Match([]byte("next")) {
		t.Error("a line was wanted, although the match was cut short")
	}
}
