package record

import (
	"bytes"
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

const stamp = "2026-01-02T15:04:05.5Z"

var (
	good = map[string]Record{
		stamp + " stdout F hello  world ": {Text: []byte("hello  world ")},
		stamp + " stderr P  x\r":          {Stream: Stderr, Partial: true, Text: []byte(" x\r")},
		stamp + " stdout F ":              {},
		stamp + " stdout F":               {},
		stamp + " stdout P:more F \xff":   {Partial: true, Text: []byte("F \xff")},
	}
	bad = []string{
		"", " ", stamp, stamp + " stdout", stamp + " stdout ", stamp + " stdin F x", stamp + " stdout X x", stamp + " stdout Full x",
		"15:04:05 stdout F x", "\x00\x00" + stamp + " stdout F x", `{"log":"docker's format\n","stream":"stdout"}`,
	}
)

func TestParse(t *testing.T) {
	for line, want := range good {
		want.Stamp = []byte(stamp)
		got, err := Parse([]byte(line))
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" || err != nil {
			t.Errorf("%q: %v\n%s", line, err, diff)
		}
	}
	for _, line := range bad {
		if got, err := Parse([]byte(line)); !errors.Is(err, errMalformed) {
			t.Errorf("%q: got %+v, %v", line, got, err)
		}
	}
}

func TestTime(t *testing.T) {
	want := time.Date(2026, 1, 2, 15, 4, 5, 5e8, time.UTC)
	for _, text := range []string{stamp, "2026-01-02T17:04:05.500000000+02:00"} {
		if got, err := (Record{Stamp: []byte(text)}).Time(); !got.Equal(want) || err != nil {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
	if got, err := (Record{Stamp: []byte("2026-13-02T15:04:05Z")}).Time(); !errors.Is(err, errMalformed) {
		t.Errorf("a thirteenth month gave %s, %v", got, err)
	}
}

// FuzzParse holds the parser to the format's grammar.
func FuzzParse(f *testing.F) {
	grammar := regexp.MustCompile(`(?s)^([^ ]*) (stdout|stderr) ([FP])(?::[^ ]*)?(?: (.*))?$`)
	for line := range good {
		f.Add([]byte(line))
	}
	for _, line := range bad {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		got, err := Parse(line)
		parts := grammar.FindSubmatch(line)
		if err != nil {
			if parts != nil {
				if at, err := time.Parse(time.RFC3339Nano, string(parts[1])); err == nil && at.Format(time.RFC3339Nano) == string(parts[1]) {
					t.Fatalf("%q was refused", line)
				}
			}
			return
		}
		if parts == nil || !bytes.Equal(got.Stamp, parts[1]) || !bytes.Equal(got.Text, parts[4]) ||
			(got.Stream == Stderr) != (string(parts[2]) == "stderr") || got.Partial != (parts[3][0] == 'P') {
			t.Fatalf("%q: got %+v, want %q", line, got, parts)
		}
	})
}
