package history

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/test/logtext"
)

func TestTailReachesAcrossRuns(t *testing.T) {
	f := newFixture(t)
	f.write(
		archivedApp+"1-ended-20260102T030405.000Z/1.log.20260102-030405_000.gz", "run1+",
		archivedApp+"10/10.log", "link",
		appDir+"9.log", "run9", appDir+"10.log", "run10",
	)
	for tail, want := range map[int]string{2: "run9 run10 ", 3: "run1 run9 run10 ", -1: "run1 run9 run10 "} {
		if got, err := f.read(Options{Filter: filter.Filter{Tail: tail}}); got != want || err != nil {
			t.Errorf("tail %d: got %q, %v", tail, got, err)
		}
	}
}

// object is a Segment that is no file. Without content, it cannot be opened.
type object struct {
	content     string
	first, last int
}

func (o object) Times() (first, last time.Time) {
	return epoch.Add(time.Duration(o.first) * time.Second), epoch.Add(time.Duration(o.last) * time.Second)
}

func (o object) Open() (Content, error) {
	if o.content == "" {
		return Content{}, errors.New("the store is down")
	}
	return Content{Data: io.NewSectionReader(strings.NewReader(o.content), 0, int64(len(o.content))), Gzip: true}, nil
}

func TestSegmentsOfAnotherStoreAreReadAlike(t *testing.T) {
	f := newFixture(t)
	first, second := object{packed(f.records("a b c+")), 1, 3}, object{packed(f.records("d e")), 4, 5}
	for _, test := range []struct {
		lines      filter.Filter
		want, said string
	}{
		{filter.Filter{Tail: -1}, "a\nb\ncd\ne\n", "the store is down"},
		{filter.Filter{Tail: -1, Until: epoch.Add(time.Minute)}, "a\nb\ncd\ne\n", ""},
		{filter.Filter{Tail: 2}, "cd\ne\n", "the store is down"},
		{filter.Filter{Tail: 2, Include: []string{"[a-d]"}, Until: epoch.Add(time.Minute)}, "b\ncd\n", ""},
	} {
		var got strings.Builder
		var said string
		out := &logtext.Output{To: &got, OnWarn: func(message string) { said += message }}
		stretch := &Stretch{Segments: []Segment{first, second, object{first: 100, last: 200}}}
		if err := ReadStretches(t.Context(), out, []*Stretch{stretch}, Options{Filter: test.lines}); err != nil || got.String() != test.want || said != test.said {
			t.Errorf("%+v: got %q, %q, %v", test.lines, &got, said, err)
		}
	}
}

func TestALineThatBeganInTheWindowIsWhole(t *testing.T) {
	f := newFixture(t)
	f.write(rotated(0), "a b+ !late !later", rotated(1)+".gz", "c+ !latest", live, "d e+ !x !y")
	for _, test := range []struct {
		until, tail int
		follow      bool
		want        string
	}{
		{2, -1, false, "a bcd"},
		{2, 1, false, "bcd"},
		{2, -1, true, "a bcd"},
		{8, -1, false, "a late later latest bcd e"},
		{8, -1, true, "a late later latest bcd e"},
	} {
		lines := filter.Filter{Tail: test.tail, Until: epoch.Add(time.Duration(test.until) * time.Second)}
		got, err := f.read(Options{Filter: lines, Follow: test.follow, Exited: func(context.Context, Run) bool { return false }})
		if strings.TrimSpace(got) != test.want || err != nil {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}
