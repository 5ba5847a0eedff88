package catchup

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/program"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "30"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var epoch = time.Date(2026, 1, 2, 3, 4, 5, 123456789, time.UTC)

// fixture is a run of three files: two that are compressed and joined, and a plain one.
type fixture struct {
	dir   *logdir.Dir
	files [3][]byte
}

func newFixture(t *testing.T) *fixture {
	dir, err := logdir.Root{Path: t.TempDir()}.Open(".")
	program.Must(t, err)
	t.Cleanup(dir.Close)
	f := &fixture{dir: dir}
	var compressed []logdir.File
	for i := range f.files {
		for line := range 3000 {
			at := epoch.Add(time.Duration(i)*time.Hour + time.Duration(line)*time.Second)
			f.files[i] = fmt.Appendf(f.files[i], "%s stdout F %d-%d %s\n", at.Format(time.RFC3339Nano), i, line, strings.Repeat("x", line%200))
		}
		name := fmt.Sprint("0.log.20260102-03046", i)
		program.Must(t, os.WriteFile(dir.Path(name), f.files[i], 0o640))
		if i < 2 {
			_, packed, err := dir.Compress(context.Background(), name, 1, math.MaxInt64)
			program.Must(t, err)
			compressed = append(compressed, packed)
		}
	}
	program.Must(t, dir.Join(compressed[0], compressed[1], func() error { return nil }))
	program.Must(t, os.WriteFile(dir.Path("0.log"), nil, 0o640))
	return f
}

func (f *fixture) rangeOf(file int, from, to int64) Range {
	start := epoch.Add(time.Duration(file) * time.Hour)
	return Range{File: start, From: from, To: to, Modified: start}
}

// recordsOf returns the whole records that a range touches.
func (f *fixture) recordsOf(file int, from, to int64) []byte {
	content := f.files[file]
	return content[bytes.LastIndexByte(content[:from], '\n')+1 : int(to)+bytes.IndexByte(content[to-1:], '\n')]
}

// withoutTimes leaves out the times, of which the first in a file may be changed.
func withoutTimes(records []byte) (texts []string) {
	for line := range strings.Lines(string(records)) {
		_, text, _ := strings.Cut(line, " ")
		texts = append(texts, text)
	}
	return texts
}

func TestEachOwedRecordIsDeliveredOnceThroughRestartsAndCrashes(t *testing.T) {
	f := newFixture(t)
	rapid.Check(t, func(rt *rapid.T) {
		b := New(0)
		var want, got []byte
		for file, content := range f.files {
			from := rapid.Int64Range(0, int64(len(content))-1).Draw(rt, "from")
			to := rapid.Int64Range(from+1, int64(len(content))).Draw(rt, "to")
			program.Must(t, b.Add(f.dir, []Range{f.rangeOf(file, from, to)}))
			want = append(want, f.recordsOf(file, from, to)...)
		}
		var read int64
		for b.Bytes() > 0 {
			if b.File == "" {
				program.Must(t, b.Start(f.dir, ""))
				read = 0
			}
			lost, err := b.Feed(f.dir, read+rapid.Int64Range(1, 200<<10).Draw(rt, "window"))
			program.Must(t, err)
			if len(lost) > 0 {
				rt.Fatalf("lost %v", lost)
			}
			content, err := os.ReadFile(f.dir.Path(b.File))
			program.Must(t, err)
			got, read = append(got, content[read:]...), int64(len(content))

			event := rapid.SampledFrom([]string{"none", "crash", "stop"}).Draw(rt, "event")
			if event == "crash" {
				b.Close()
				b, err = Load(f.dir, 0)
				program.Must(t, err)
			}
			_, err = b.Confirm(f.dir, read)
			program.Must(t, err)
			if event == "stop" {
				program.Must(t, b.Stop(f.dir))
			}
		}
		program.Must(t, b.Stop(f.dir))
		if !slices.Equal(withoutTimes(got), withoutTimes(want)) {
			rt.Fatalf("delivered %d bytes, want %d", len(got), len(want))
		}
		if names, _ := f.dir.Names(); len(names) != 3 {
			rt.Fatalf("left %v", names)
		}
	})
}

func TestWhatWasReadTakesNoRoomAndTheHeadStays(t *testing.T) {
	f, b := newFixture(t), New(0)
	defer b.Close()
	for file, content := range f.files {
		program.Must(t, b.Add(f.dir, []Range{f.rangeOf(file, 0, int64(len(content)))}))
	}
	program.Must(t, b.Start(f.dir, ""))
	_, err := b.Feed(f.dir, math.MaxInt64)
	program.Must(t, err)
	_, err = b.Confirm(f.dir, b.Written())
	program.Must(t, err)

	var stat syscall.Stat_t
	program.Must(t, syscall.Stat(f.dir.Path("00.log"), &stat))
	if stat.Size < 3*Overhead || stat.Blocks*512 > Overhead {
		t.Errorf("a file of %d bytes takes %d", stat.Size, stat.Blocks*512)
	}
	if content, _ := os.ReadFile(f.dir.Path("00.log")); !bytes.HasPrefix(content, f.files[0][:keptHead]) {
		t.Error("its first bytes have changed")
	}
}

func TestAFamiliarStartIsChangedAndNoNameIsUsedAgain(t *testing.T) {
	f, b := newFixture(t), New(0)
	defer b.Close()
	owed := f.rangeOf(2, 0, 1000)
	owed.Familiar = true
	program.Must(t, b.Add(f.dir, []Range{owed}))
	starts := []string{string(f.files[2][:100])}
	for _, name := range []string{"00.log", "000.log", "0000.log"} {
		program.Must(t, b.Start(f.dir, ""))
		_, err := b.Feed(f.dir, 1)
		program.Must(t, err)
		content, err := os.ReadFile(f.dir.Path(name))
		program.Must(t, err)
		if slices.Contains(starts, string(content[:100])) || !bytes.HasPrefix(content, []byte("2026-01-02T05:04:05.12345678")) {
			t.Errorf("%s starts with %q", name, content[:100])
		}
		starts = append(starts, string(content[:100]))
		program.Must(t, b.Stop(f.dir))
	}
}

func TestLinesThatAreGoneAreReportedAndTheRestDelivered(t *testing.T) {
	f, b := newFixture(t), New(0)
	defer b.Close()
	program.Must(t, b.Add(f.dir, []Range{f.rangeOf(0, 0, 500), f.rangeOf(2, 0, 500)}))
	program.Must(t, f.dir.Remove("0.log.20260102-030460.gz"))
	program.Must(t, b.Start(f.dir, ""))
	lost, err := b.Feed(f.dir, math.MaxInt64)
	program.Must(t, err)
	want := f.rangeOf(0, 0, 500)
	if want.Checked = true; len(lost) != 1 || lost[0] != want {
		t.Errorf("lost %v", lost)
	}
	if content, _ := os.ReadFile(f.dir.Path("00.log")); !bytes.Equal(content, f.recordsOf(2, 0, 500)) {
		t.Errorf("delivered %q", content)
	}
}

func TestABacklogOfVersion1OpensAndADamagedOneIsNamed(t *testing.T) {
	f := newFixture(t)
	program.Must(t, f.dir.WriteBacklog(0, []byte(`{"version":1,"owed":[{"file":"2026-01-02T04:04:05.123456789Z","from":70,"to":900,`+
		`"since":"2026-01-02T04:04:06Z","until":"2026-01-02T04:04:20Z","modified":"2026-01-02T04:54:05Z"}]}`)))
	b, err := Load(f.dir, 0)
	if err != nil || b.Bytes() != 830 || !b.NeededFrom().Equal(epoch.Add(time.Hour)) {
		t.Errorf("got %+v, %v", b.Owed, err)
	}
	program.Must(t, f.dir.WriteBacklog(0, []byte(`{"version":1,"ow`)))
	if b, err = Load(f.dir, 0); err == nil || !strings.Contains(err.Error(), "damaged") || b.Bytes() != 0 {
		t.Errorf("got %+v, %v", b.Owed, err)
	}
}

func TestOnlyTheLeftoversOfRemovedRunsAreRemoved(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"00.log", "01.log", ".catch-up-1", "002.log", "10.log", "other.log"} {
		program.Must(t, os.WriteFile(f.dir.Path(name), nil, 0o640))
	}
	program.Must(t, RemoveOrphans(f.dir, func(attempt int) bool { return attempt == 2 }))
	names, _ := f.dir.Names()
	if got := strings.Join(names[3:], " "); got != "00.log 002.log 10.log other.log" {
		t.Errorf("left %s", got)
	}
}

func TestALinkIsMadeOnlyBesideTheKubelets(t *testing.T) {
	root := t.TempDir()
	links := Links{PodLogsDir: filepath.Join(root, "pods")}
	container := logdir.Container{Pod: cri.Pod{Namespace: "shop", Name: "web", UID: "1"}, Name: "app"}
	if got := links.Path(container, "abc", false); got != "" {
		t.Errorf("with no link of the kubelet's: %s", got)
	}
	program.Must(t, os.Mkdir(root+"/containers", 0o755))
	program.Must(t, os.Symlink("anywhere", root+"/containers/web_shop_app-abc.log"))
	for forFluentd, want := range map[bool]string{false: "R-web_shop_app-abc.log", true: "web_shop_app-abc..log"} {
		if got := links.Path(container, "abc", forFluentd); got != root+"/containers/"+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
