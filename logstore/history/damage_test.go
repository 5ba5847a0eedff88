package history

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/test/program"
)

func stamped(second int, rest string) string {
	return fmt.Sprintf("2026-01-02T03:04:%02d.000000000Z stdout %s", second, rest)
}

func TestEveryWholeRecordIsPrinted(t *testing.T) {
	zeros := func(count int) string { return strings.Repeat("\x00", count) }
	a, b, c := stamped(1, "F a\n"), stamped(2, "F b\n"), stamped(3, "F c\n")
	toBlockEnd := strings.Repeat("x", blockSize-len(stamped(1, "F ")))
	docker := func(text string) string {
		return `{"log":"` + text + `","stream":"stdout","time":"2026-01-02T03:04:05Z"}` + "\n"
	}
	quoted, future := strings.TrimSpace(a), "2999"+strings.TrimSpace(a[4:])
	for name, test := range map[string]struct{ content, want, warning string }{
		"holes before records":   {zeros(4096) + a + b + zeros(47) + c, "a b c ", "NUL bytes in place of lines"},
		"a hole past the buffer": {a + stamped(2, "F ha") + zeros(3*bufferSize) + c, "a ha c ", fmt.Sprint(3 * bufferSize)},
		"a hole at the end":      {a + zeros(100), "a ", "NUL bytes"},
		"a torn end and a hole":  {a + stamped(2, "F ha") + zeros(100), "a ha ", "NUL bytes"},
		"a hole after a tear":    {stamped(1, "F ha") + zeros(9) + b, "ha b ", "middle of a record"},
		"a hole within records":  {stamped(1, "F ") + toBlockEnd + zeros(blockSize) + "end\n" + c, toBlockEnd + " c ", "NUL bytes"},
		"a hole within a line":   {stamped(1, "P a\n") + zeros(9) + c, "a c ", "NUL bytes"},
		"torn in the text":       {stamped(1, "F ha") + b + c, "ha b c ", "middle of a record"},
		"torn in the time":       {a[:15] + b, "b ", "middle of a record"},
		"torn in the stream":     {a[:34] + b, "b ", "middle of a record"},
		"torn twice":             {stamped(1, "F ha") + b[:5] + stamped(2, "F lf") + c, "ha2026- lf c ", "as on a full disk: 2"},
		"torn at the end":        {a + stamped(2, "F ha"), "a ha ", "middle of a record"},
		"after long garbage":     {strings.Repeat("?", bufferSize-9) + a, "a ", "not CRI records: 1"},

		"blank lines":             {"\n" + stamped(1, "P a\n") + "\n \r\n" + b + "\n", "ab ", ""},
		"printed NUL bytes":       {stamped(1, "F a") + zeros(5000) + "b\n", "a" + zeros(5000) + "b ", ""},
		"a quoted record":         {stamped(2, "F ") + a + c, quoted + " c ", ""},
		"a quote of its time":     {stamped(1, "F ") + a, quoted + " ", ""},
		"a quote of the future":   {stamped(2, "F ") + future + "\n", future + " ", ""},
		"a quote of a fast clock": {stamped(1, "F ") + c + b, strings.TrimSpace(c) + " b ", ""},

		"Docker's format":          {docker(`a\n`) + docker("b") + docker(`\"c\"\n`), `a b"c" `, ""},
		"Docker's, quoting CRI":    {docker(quoted + `\n`), quoted + " ", ""},
		"Docker's, torn":           {docker("lost")[:20] + docker(`b\n`), "b ", "middle of a record"},
		"Docker's, after a hole":   {zeros(9) + docker(`b\n`), "b ", "NUL bytes"},
		"JSON that is no Docker's": {`{"level":"info"}` + "\n" + a, "a ", "not CRI records: 1"},
	} {
		for _, file := range []string{live, rotated(0), rotated(0) + ".gz"} {
			f := newFixture(t)
			f.write(live, "")
			if strings.HasSuffix(file, ".gz") {
				f.raw(file, packed(test.content))
			} else {
				f.raw(file, test.content)
			}
			got, err := f.read(allLines)
			said := f.warned.String()
			if got != test.want || !strings.Contains(said, test.warning) || errors.Is(err, errIncomplete) != (test.warning != "") {
				t.Errorf("%s, in %s: got %.80q, %v, %q; want %.80q and %q", name, file, got, err, said, test.want, test.warning)
			}
		}
	}
}

// Wherever writes stop or holes fall, each whole record is a line, and --tail N is the last N lines.
func TestDamageCostsNoWholeRecord(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		f := newFixture(t)
		var whole []string
		damaged := false
		for i := range rapid.IntRange(1, 12).Draw(r, "records") {
			file, text := rotated(i/4), fmt.Sprintf("<%d>", i)
			written := stamped(i, "F "+text+"\n")
			switch rapid.SampledFrom([]string{"whole", "whole", "torn", "hole"}).Draw(r, "fate") {
			case "torn":
				written, damaged = written[:rapid.IntRange(1, len(written)-1).Draw(r, "length")], true
			case "hole":
				written, damaged = stamped(i, "P x\n")+strings.Repeat("\x00", len(written)), true
			default:
				whole = append(whole, text)
			}
			f.raw(file, written)
		}
		f.write(live, "")
		all, err := f.read(allLines)
		lines := strings.Fields(all)
		intact := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !slices.Contains(whole, line) })
		if !slices.Equal(intact, whole) || errors.Is(err, errIncomplete) != damaged {
			r.Fatalf("got %q, %v; want %q among them", all, err, whole)
		}
		tail := rapid.IntRange(0, len(lines)).Draw(r, "tail")
		if got, _ := f.read(Options{Filter: filter.Filter{Tail: tail}}); !slices.Equal(strings.Fields(got), lines[len(lines)-tail:]) {
			r.Fatalf("the last %d of %q are not %q", tail, all, got)
		}
	})
}

func TestARecordThatIsBeingWrittenIsNoDamage(t *testing.T) {
	f := newFixture(t)
	f.raw(live, stamped(1, "F a\n")+stamped(2, "F ha"))
	writer, err := os.OpenFile(f.path(live), os.O_WRONLY, 0)
	program.Must(t, err)
	defer writer.Close()
	if got, err := f.read(allLines); got != "a " || err != nil {
		t.Errorf("got %q, %v, %q", got, err, &f.warned)
	}
}

func TestFilesThatCannotBeReadAreNamed(t *testing.T) {
	f := newFixture(t)
	f.write(live+".2.xz", "a", live+".1", "b", live, "c")
	f.compress(live + ".1")
	f.raw(live+".1", strings.Replace(f.records("b"), "04:04", "04:02", 1))
	got, err := f.read(allLines)
	if got != "b c " || !errors.Is(err, errIncomplete) || !strings.Contains(f.warned.String(), "skipped "+f.path(live+".2.xz")) {
		t.Errorf("got %q, %v, %q", got, err, &f.warned)
	}

	f.remove(live)
	program.Must(t, os.Symlink(filepath.Join(f.top, "docker-json.log"), f.path(live)))
	if _, err := f.Stocks(app); !errors.Is(err, ErrSymlinks) {
		t.Errorf("a symlink gives %v", err)
	}
}
