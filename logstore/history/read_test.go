package history

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/test/program"
)

func TestPrint(t *testing.T) {
	three := []string{rotated(0) + ".gz", "a b", rotated(1), "c d", live, "e f"}
	since := epoch.Add(4 * time.Second)
	for name, test := range map[string]struct {
		files   []string
		options Options
		want    string
	}{
		"all":                    {three, allLines, "a b c d e f "},
		"tail across files":      {three, Options{Filter: filter.Filter{Tail: 5}}, "b c d e f "},
		"tail of none":           {three, Options{}, ""},
		"tail of more":           {three, Options{Filter: filter.Filter{Tail: 7}}, "a b c d e f "},
		"since":                  {three, Options{Filter: filter.Filter{Tail: -1, Since: since}}, "d e f "},
		"since within tail":      {three, Options{Filter: filter.Filter{Tail: 5, Since: since}}, "d e f "},
		"tail within since":      {three, Options{Filter: filter.Filter{Tail: 1, Since: since}}, "f "},
		"empty":                  {[]string{live, ""}, allLines, ""},
		"in mid-rotation":        {[]string{rotated(0), "a", rotated(1), "b"}, allLines, "a b "},
		"in mid-compression":     {[]string{rotated(0), "a", rotated(0) + ".gz", "a", live, "b"}, allLines, "a b "},
		"partial, per stream":    {[]string{rotated(0) + ".gz", "a+ !x+", rotated(1), "b+", live, "!y c"}, allLines, "xy abc "},
		"unfinished":             {[]string{live, "a b+ !c+"}, allLines, "a b c"},
		"tail of unfinished":     {[]string{live, "a b+"}, Options{Filter: filter.Filter{Tail: 1}}, "b"},
		"tail of a joined line":  {[]string{rotated(0), "a b+", rotated(1), "c+", live, "d"}, Options{Filter: filter.Filter{Tail: 1}}, "bcd "},
		"tail of the other kind": {[]string{rotated(0), "a !x+", live, "b c !y"}, Options{Filter: filter.Filter{Tail: 1}}, "xy "},
		"the kubelet's files, named in another zone": {
			[]string{live + ".20260102-120000.gz", "a", rotated(0), "b", live + ".20260101-190000", "c", rotated(1) + ".gz", "d", live, "e"}, allLines, "a b c d e ",
		},
		// These are the names that nodes hold: add others, and never change one.
		"each version of sweepd's names, and the kubelet's": {
			[]string{
				live + ".20260102-030405_000.gz", "a", live + ".20260102-030459_999", "b", live + ".20260102-030460.gz", "c", live + ".20260102-150430", "d",
				live + ".20260102-030499.gz", "e", live + ".20260102-030560", "f", live, "g",
			},
			allLines, "a b c d e f g ",
		},
		"logrotate's files": {
			[]string{live + ".10.gz", "a", live + ".2.gz", "b", live + ".1", "c", live + "-20260102", "d", rotated(0), "e", live, "f"},
			Options{Filter: filter.Filter{Tail: 6}}, "a b c d e f ",
		},
		"logrotate's, one compressed by the kubelet": {[]string{live + ".1.gz", "a", live + ".1", "b", live, "c"}, allLines, "a b c "},
		"strangers": {[]string{live + ".tmp", "x", live + ".20260102-120000.tmp", "x", live + ".bak", "x", live, "a"}, allLines, "a "},
	} {
		f := newFixture(t)
		f.write(test.files...)
		if got, err := f.read(test.options); got != test.want || err != nil || f.warned.String() != "" {
			t.Errorf("%s: got %q, %v, %q; want %q", name, got, err, &f.warned, test.want)
		}
	}
}

// However a container's records fall into files, the lines are the same, and --tail N is the last N of them.
func TestFilesAndTailChangeNoLine(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		f := newFixture(t)
		var files, want []string
		var held [2]string
		count := rapid.IntRange(1, 4).Draw(r, "files")
		for i := range count {
			var words []string
			// A line that stands still for a whole file is beyond the reach of --tail.
			streams := append(rapid.SliceOfN(rapid.IntRange(0, 1), 0, 5).Draw(r, "streams"), 0, 1)
			var ends [2]bool
			for j, stream := range streams {
				text := "<" + strconv.Itoa(10*i+j) + ">"
				word := []string{"", "!"}[stream] + text
				if held[stream] += text; ends[stream] && rapid.Bool().Draw(r, "partial") || j == 0 && len(streams) > 2 {
					word += "+"
				} else {
					want, held[stream], ends[stream] = append(want, held[stream]), "", true
				}
				words = append(words, word)
			}
			files = append(files, rotated(i)+rapid.SampledFrom([]string{"", ".gz"}).Draw(r, "form"), strings.Join(words, " "))
		}
		files[len(files)-2] = live
		f.write(files...)
		want = slices.DeleteFunc(append(want, held[:]...), func(line string) bool { return line == "" })
		tail := rapid.IntRange(0, len(want)+1).Draw(r, "tail")
		got, err := f.read(Options{Filter: filter.Filter{Tail: tail}})
		if want = want[max(len(want)-tail, 0):]; !slices.Equal(strings.Fields(got), want) || err != nil {
			r.Fatalf("%q: got %q, %v; want %q", files, got, err, want)
		}
	})
}

func TestDamageIsReportedAndTheRestPrinted(t *testing.T) {
	const record = "2026-01-02T03:04:05Z stdout F b\n"
	whole := packed(record)
	for name, test := range map[string]struct{ suffix, content, want, warning string }{
		"not gzip":       {".gz", "plain text, and enough of it", "a z ", "invalid header"},
		"empty gzip":     {".gz", "", "a z ", "it is empty"},
		"truncated gzip": {".gz", whole[:len(whole)-4], "a b z ", "unexpected EOF"},
		"wrong checksum": {".gz", whole[:len(whole)-8] + "12345678", "a b z ", "checksum"},
		"other lines":    {"", "??\n" + record + strings.Repeat("?", 3*bufferSize) + "\n" + record, "a b b z ", "not CRI records: 2"},
		"torn record":    {"", record + record[:12], "a b z ", "middle of a record"},
		"no false join":  {"", strings.Replace(record, " F ", " P ", 1) + record[:12], "a b z ", "middle of a record"},
	} {
		f := newFixture(t)
		f.write(rotated(0), "a", live, "z")
		f.raw(rotated(1)+test.suffix, test.content)
		got, err := f.read(allLines)
		if said := f.warned.String(); got != test.want || !errors.Is(err, errIncomplete) || !strings.Contains(said, test.warning) || !strings.Contains(said, rotated(1)) {
			t.Errorf("%s: got %q, %v, %q; want %q and %q", name, got, err, said, test.want, test.warning)
		}
	}
}

// Reading the older file would show, since it is damaged.
func TestOlderFilesStayUnread(t *testing.T) {
	for name, lines := range map[string]filter.Filter{"tail": {Tail: 10}, "since": {Tail: -1, Since: epoch.Add(3 * time.Second)}} {
		f := newFixture(t)
		f.raw(rotated(0)+".gz", "damaged")
		program.Must(t, os.Chtimes(f.path(rotated(0)+".gz"), epoch, epoch))
		f.write(rotated(1)+".gz", "a !b 0 !1 2 3 4", live, "5 6 !7 8 9")
		if got, err := f.read(Options{Filter: lines}); got != "0 1 2 3 4 5 6 7 8 9 " || err != nil {
			t.Errorf("%s: got %q, %v, %q", name, got, err, &f.warned)
		}
	}
}

func TestLongLinesComeWhole(t *testing.T) {
	f := newFixture(t)
	piece := strings.Repeat("x", 2*bufferSize+1)
	pieces := maxHeld/len(piece) + 2
	f.write(live, "a "+strings.Repeat(piece+"+ ", pieces)+"y !"+piece)
	for tail, want := range map[int]string{2: strings.Repeat(piece, pieces) + "y " + piece + " ", 1: piece + " "} {
		if got, err := f.read(Options{Filter: filter.Filter{Tail: tail}}); got != want || err != nil {
			t.Errorf("tail %d: got %d bytes, %v; want %d", tail, len(got), err, len(want))
		}
	}
}

func TestMemoryDoesNotGrowWithTheLogs(t *testing.T) {
	const files = 64
	text := strings.Repeat("x", 1023)
	for name, word := range map[string]string{"many lines": text + " ", "one endless line": text + "x+ "} {
		f := newFixture(t)
		mebibyte := packed(f.records(strings.Repeat(word, 1024)))
		for i := range files {
			f.raw(rotated(i)+".gz", mebibyte)
		}
		f.write(live, "")
		var before, after runtime.MemStats
		printed := 0
		runtime.ReadMemStats(&before)
		program.Must(t, f.print(t.Context(), writerFunc(func(p []byte) error { printed += len(p); return nil }), Options{Filter: filter.Filter{Tail: 1 << 30}}))
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; printed != files<<20 || allocated > 8*maxHeld {
			t.Errorf("%s: printed %d bytes and allocated %d", name, printed, allocated)
		}
	}
}

func TestFilesThatChangeUnderTheReader(t *testing.T) {
	f := newFixture(t)
	long := strings.Repeat("x", bufferSize)
	f.write(rotated(0), long, rotated(1), "pruned", rotated(2), "b", live, "c")
	var out strings.Builder
	err := f.print(t.Context(), writerFunc(func(p []byte) error {
		if out.Len() == 0 {
			f.write(rotated(2)+".gz", "b")
			program.Must(t, errors.Join(os.Remove(f.path(rotated(1))), os.Remove(f.path(rotated(2))), os.Rename(f.path(live), f.path(rotated(3)))))
		}
		out.Write(p)
		return nil
	}), allLines)
	if got := strings.TrimPrefix(out.String(), long); got != "\nb\nc\n" || !errors.Is(err, errIncomplete) || !strings.Contains(f.warned.String(), "pruning outran the reader") {
		t.Errorf("got %.40q, %v, %q", got, err, &f.warned)
	}
}

func TestAReadThatIsCutShortFails(t *testing.T) {
	f := newFixture(t)
	f.write(live, strings.Repeat("line ", 50000))
	ctx, cancel := context.WithCancel(t.Context())
	if err := f.print(ctx, writerFunc(func([]byte) error { cancel(); return nil }), allLines); !errors.Is(err, context.Canceled) {
		t.Errorf("interrupted: got %v", err)
	}
	if err := f.print(t.Context(), writerFunc(func([]byte) error { return syscall.ENOSPC }), allLines); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("onto a full disk: got %v", err)
	}
}
