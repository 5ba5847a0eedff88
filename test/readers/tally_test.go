package readers

import (
	"slices"
	"testing"
)

func record(tag, text string) string {
	return "2030-01-01T00:00:00.5Z stdout " + tag + " " + text + "\n"
}

func TestTheTallyFindsGapsAndDuplicatesInAnyOrder(t *testing.T) {
	var tally Tally
	output := lineWriter{deliver: tally.lines}
	for _, b := range []byte("seq=5 a\nseq=1 a\nseq=2 a\nnoise\nseq=x a\nseq=99999999999 a\nseq=2 a\nseq=7 unfinished") {
		_, _ = output.Write([]byte{b})
	}
	if gaps := tally.Gaps(1, 7); !slices.Equal(gaps, []Gap{{3, 4}, {6, 7}}) {
		t.Errorf("the gaps are %v", gaps)
	}
	got := []int{tally.Missed(1, 7), tally.Delivered(), tally.Duplicated(), tally.Last()}
	if want := []int{4, 3, 1, 5}; !slices.Equal(got, want) {
		t.Errorf("missed, delivered, duplicated and last are %v, want %v", got, want)
	}
	if tally.Complete(2) != nil || tally.Complete(3) == nil {
		t.Errorf("up to line 2: %v; up to line 3: %v", tally.Complete(2), tally.Complete(3))
	}
}

func TestTheTallyCountsLinesWithTheWrongLabels(t *testing.T) {
	var tally Tally
	_, _ = tally.Writer("shop web main|").Write([]byte("shop web main|seq=1 a\nshop web main-r1|seq=2 a\nnoise\n"))
	if lines, example := tally.Mislabelled(); lines != 1 || example != "shop web main-r1" || tally.Delivered() != 2 {
		t.Errorf("%d of %d lines have the wrong labels, such as %q", lines, tally.Delivered(), example)
	}
}

func TestALineCountsIfTheSpaceAfterItsNumberWasTrimmed(t *testing.T) {
	var tally Tally
	tally.lines([]byte("seq=1level=info a\nseq=2\nlevel=info a\n"))
	if err := tally.Complete(2); err != nil || tally.Duplicated() > 0 {
		t.Errorf("%v, and %d duplicates", err, tally.Duplicated())
	}
}

func TestALineCountsIfItsFirstPartWasJoinedToAnother(t *testing.T) {
	const line = "seq=123 level=info status=200 took_ms=5"
	for cut := 1; cut <= len(line); cut++ {
		var tally Tally
		tally.lines([]byte(line[:cut] + "seq=124 level=info\n" + line[cut:] + "\n"))
		if tally.Missed(123, 124) > 0 || tally.Delivered() != 2 {
			t.Errorf("a cut after %q gave %d lines up to %d", line[:cut], tally.Delivered(), tally.Last())
		}
	}
}

func TestALineCountsOnceWhereverTheRuntimeSplitsIt(t *testing.T) {
	const line = "seq=123 level=info status=200 took_ms=5"
	for cut := 1; cut <= len(line); cut++ {
		head, tail := record("P", line[:cut]), record("F", line[cut:])
		for _, records := range []string{head + tail, tail + head} {
			var tally Tally
			tally.records([]byte(records + records))
			if tally.Delivered() != 1 || tally.Last() != 123 || tally.Duplicated() != 1 {
				t.Errorf("twice %q gave %d lines up to %d, and %d duplicates",
					records, tally.Delivered(), tally.Last(), tally.Duplicated())
			}
		}
	}
}
