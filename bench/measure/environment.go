package main

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

// runCount is how often to repeat a measurement: BENCH_RUNS, or usual.
func runCount(t program.T, usual int) int { return countFrom(t, "BENCH_RUNS", usual) }

// runLength is how long a measurement lasts: BENCH_SECONDS, or usual.
func runLength(t program.T, usual time.Duration) time.Duration {
	return time.Duration(countFrom(t, "BENCH_SECONDS", int(usual.Seconds()))) * time.Second
}

func countFrom(t program.T, variable string, usual int) int {
	text := os.Getenv(variable)
	if text == "" {
		return usual
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		t.Fatalf("%s must be a whole number above 0, not %q", variable, text)
	}
	return count
}

// selection is the values of an environment variable, separated by commas. None selects all.
type selection []string

func selectionOf(t program.T, variable string, known ...string) selection {
	values := strings.FieldsFunc(os.Getenv(variable), func(r rune) bool { return r == ',' })
	for _, value := range values {
		if !slices.Contains(known, value) {
			t.Fatalf("%s has %q; it takes any of %s", variable, value, strings.Join(known, ","))
		}
	}
	return values
}

func (s selection) has(value string) bool { return len(s) == 0 || slices.Contains(s, value) }
