package history

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/test/program"
)

const archivedApp = "archive/v1/ns_web_u1/app/"

func copyFile(dir string, n int) string {
	return fmt.Sprintf("%s%s/0.log.20260102-030405_%03d.gz", archivedApp, dir, n)
}

func TestCopiesGiveEachLineOnceAndEachGapIsMarked(t *testing.T) {
	const rotations = 8
	rapid.Check(t, func(r *rapid.T) {
		f := newFixture(t)
		var contents [rotations]string
		for i := range contents {
			contents[i] = f.records(fmt.Sprintf("%da %db", i, i))
		}
		var kept [rotations]bool
		for i := range rapid.IntRange(1, 4).Draw(r, "copies") {
			from := rapid.IntRange(0, rotations-1).Draw(r, "from")
			joined := rapid.Bool().Draw(r, "joined")
			dir := fmt.Sprintf("0-held-20260102T03040%d.000Z-until-20990101T000000.000Z", i)
			for at := range rapid.IntRange(1, rotations-from).Draw(r, "length") {
				f.raw(copyFile(dir, map[bool]int{false: at}[joined]), packed(contents[from+at]))
				kept[from+at] = true
			}
		}
		for at := rapid.IntRange(0, rotations).Draw(r, "run from"); at < rotations; at++ {
			f.raw(map[bool]string{true: live, false: rotated(at)}[at == rotations-1], contents[at])
			kept[at] = true
		}

		var want []string
		gaps := 0
		for i, isKept := range kept {
			if isKept && len(want) > 0 && !kept[i-1] {
				gaps++
			}
			if isKept {
				want = append(want, fmt.Sprintf("%da", i), fmt.Sprintf("%db", i))
			}
		}
		got, err := f.read(allLines)
		if marked := strings.Count(f.warned.String(), "gap in run 0"); err != nil || !slices.Equal(strings.Fields(got), want) || marked < gaps {
			r.Fatalf("got %q, %v and %d gaps, want %q and %d", got, err, marked, want, gaps)
		}
		tail := rapid.IntRange(0, len(want)).Draw(r, "tail")
		if got, err := f.read(Options{Filter: filter.Filter{Tail: tail}}); err != nil || !slices.Equal(strings.Fields(got), want[len(want)-tail:]) {
			r.Fatalf("the last %d of %q are %q, %v", tail, want, got, err)
		}
	})
}

func TestAGapSaysWhereItIsAndAnOverlapIsNone(t *testing.T) {
	f := newFixture(t)
	first, second := f.records("cause long+"), f.records("line")
	f.raw(copyFile("0-flood-20260102T030405.000Z", 0), packed(first)+packed(second))
	f.raw(rotated(1), second)
	f.write(rotated(2), "dropped", live, "now")
	if got, err := f.read(allLines); got != "cause longline dropped now " || err != nil || f.warned.String() != "" {
		t.Errorf("got %q, %v, and the notes %q", got, err, &f.warned)
	}

	program.Must(t, os.Remove(f.path(rotated(1))))
	program.Must(t, os.Remove(f.path(rotated(2))))
	const note = "possible gap in run 0: its saved lines end at 2026-01-02T03:04:03Z, and the next that were kept start at 2026-01-02T03:04:05Z\n"
	if got, err := f.read(allLines); got != "cause longline now " || err != nil || f.warned.String() != note {
		t.Errorf("got %q, %v, and the notes %q", got, err, &f.warned)
	}
}
