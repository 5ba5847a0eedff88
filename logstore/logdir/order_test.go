package logdir

import (
	"slices"
	"testing"
	"time"
)

func TestFilesAreInOrderAfterAnUpgradeAndARollback(t *testing.T) {
	want := []string{
		"0.log.20260102-030405_000",
		"0.log.20260102-030460",
		"0.log.20260102-030461",
		"0.log.20260102-030430_000",
		"0.log.20260102-150440",
		"0.log.20260102-030462",
		LastName("0.log"),
	}
	var rotated []Segment
	for _, name := range slices.Sorted(slices.Values(want)) {
		parsed, _ := parseRotated(name)
		rotated = append(rotated, Segment{Stem: name, Plain: &File{Name: name}, Foreign: parsed.foreign})
	}
	var got []string
	for _, segment := range OrderBy(rotated, func(f File) time.Time { return time.Unix(int64(slices.Index(want, f.Name)), 0) }) {
		got = append(got, segment.Stem)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
