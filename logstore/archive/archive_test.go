package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/program"
)

var app = logdir.Container{Pod: cri.Pod{Namespace: "shop", Name: "web-0", UID: "6f1c2a9e"}, Name: "app"}

// testdata/v1 is frozen: nodes hold such files, so every later release must open them. Never edit it.
func TestTheV1LayoutStillOpens(t *testing.T) {
	store := At("testdata")
	containers, err := store.Root.Containers(nil)
	program.Must(t, err)
	var got []string
	for _, container := range containers {
		runs, err := store.Runs(container)
		program.Must(t, err)
		for _, run := range runs {
			got = append(got, fmt.Sprintf("%s ended %s, max age %s", run.Container, run.At.Format(time.RFC3339Nano), run.MaxAge))
			for _, file := range run.Files() {
				got = append(got, file.Name)
			}
		}
	}
	want := []string{
		"shop/web-0/app ended 2026-01-02T03:05:00.25Z, max age 1h0m0s",
		"0.log.20260102-120100.gz", "0.log.20260102-030200_000.gz", "0.log.20260102-030200_001", "0.log",
		"shop/web-0/app ended 0001-01-01T00:00:00Z, max age 0s",
		"1.log",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// fixture is one container's directory and the archive beside it.
type fixture struct {
	*testing.T
	store  *Store
	logs   logdir.Root
	source *logdir.Dir
	made   int
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, store: At(filepath.Join(t.TempDir(), "archive")), logs: logdir.Root{Path: t.TempDir()}}
	err := os.MkdirAll(filepath.Join(f.logs.Path, app.Dir()), 0o755)
	program.Must(t, err)
	f.source, err = f.logs.Open(app.Dir())
	program.Must(t, err)
	t.Cleanup(f.source.Close)
	f.begin()
	return f
}

// begin makes a live file. The first holds the line a, the next b, and so on.
func (f *fixture) begin() {
	f.made++
	program.Must(f, os.WriteFile(f.source.Path("0.log"), fmt.Appendf(nil, "2026-01-02T03:04:%02dZ stdout F %c\n", f.made, 'a'+f.made-1), 0o640))
}

func stem(n int) string { return fmt.Sprintf("0.log.20260102-030405_%03d", n) }

func (f *fixture) runs() []Run {
	runs, err := f.store.Runs(app)
	program.Must(f, err)
	return runs
}

// do takes steps such as rotate0, where the digit is the rotated file's serial.
func (f *fixture) do(steps string) {
	for step := range strings.FieldsSeq(steps) {
		name := stem(int(step[len(step)-1] - '0'))
		var err error
		switch strings.TrimRight(step, "0123456789") {
		case "link":
			err = f.store.Link(Source{Container: app, Dir: f.source, Live: "0.log"})
		case "rename":
			err = f.source.Rename("0.log", name)
		case "rotate":
			err = f.source.Rename("0.log", name)
			f.begin()
		case "putback":
			err = f.source.Rename(name, "0.log")
		case "compress":
			_, _, err = f.source.Compress(f.Context(), name, 1, 1<<20)
		case "vanish":
			err = f.source.Remove(name)
		case "vanishlive":
			err = f.source.Remove("0.log")
		case "begin":
			f.begin()
		case "empty":
			err = os.Truncate(f.source.Path("0.log"), 0)
		case "prune":
			file, statErr := f.source.Stat(name)
			err = errors.Join(statErr, f.source.Remove(name), f.store.UnlinkUpTo(app, "0.log", logdir.Segment{Stem: name, Plain: &file}))
		case "released":
			dir := filepath.Join(f.store.Root.Path, app.Dir(), "0")
			err = errors.Join(os.MkdirAll(dir, 0o700), os.Link(f.source.Path("0.log"), filepath.Join(dir, "0.log")))
		case "end":
			_, err = f.store.EndIfGone(f.logs, f.runs()[0], time.Now())
		default:
			f.Fatalf("no step %s", step)
		}
		program.Must(f, err)
	}
}

// shape writes each file as the end of its name and its line, with * if it takes space of its own.
func (f *fixture) shape() string {
	var words []string
	for _, run := range f.runs() {
		dir, err := f.store.Root.Open(run.Dir)
		program.Must(f, err)
		for _, file := range run.Files() {
			word := fmt.Sprintf("%s=%c", file.Name[strings.IndexByte(file.Name, '_')+1:], 'a'+dir.Start(file).Second()-1)
			if run.Live != nil && file.Name == run.Live.Name {
				word = "live" + word[strings.IndexByte(word, '='):]
			}
			if !file.Shared {
				word += "*"
			}
			words = append(words, word)
		}
		if dir.Close(); !run.At.IsZero() {
			words = append(words, "ended")
		}
	}
	return strings.Join(words, " ")
}

func TestLinksFollowTheFiles(t *testing.T) {
	for steps, want := range map[string]string{
		"link link":                        "live=a",
		"link end":                         "live=a",
		"link rotate0 rotate1 link":        "000=a 001=b live=c",
		"link rename0 link":                "000=a",
		"link rename0 link putback0 link":  "live=a",
		"link rotate0 link compress0 link": "000.gz=a live=b",
		"link rotate0 compress0 link":      "000.gz=a live=b",
		"link rotate0 link prune0":         "live=b",
		"link rotate0 prune0 link":         "live=b",
		// A file is put back, and gets another name before the next link.
		"link rename0 link putback0 rotate1 link":           "001=a live=b",
		"link rename0 link putback0 rotate1 compress1 link": "001.gz=a live=b",
		// The kubelet is deleting the pod's files, in either order.
		"link rotate0 link vanish0 link":                "000=a* live=b",
		"link rotate0 link vanishlive link end":         "000=a live=b*",
		"link rotate0 link vanishlive vanish0 link end": "000=a* live=b* ended",
		// The last release named the link as the live file.
		"released link":         "live=a",
		"released rotate0 link": "000=a live=b",
		// A static pod is made again under the same UID.
		"link vanishlive begin link": "live=a* ended live=b",
	} {
		f := newFixture(t)
		if f.do(steps); f.shape() != want {
			t.Errorf("%s: got %q, want %q", steps, f.shape(), want)
		}
	}
}

func TestAnEmptyLiveFileKeepsItsLinkWhenItIsDeletedFirst(t *testing.T) {
	f := newFixture(t)
	f.do("link rotate0 empty link vanishlive link")
	if run := f.runs()[0]; run.Live == nil || len(run.Rotated) != 1 {
		t.Errorf("the archive holds %+v", run.Run)
	}
}

func TestWhatIsWrittenIsTheV1Layout(t *testing.T) {
	f := newFixture(t)
	program.Must(t, f.store.Link(Source{Container: app, Dir: f.source, Live: "0.log", MaxAge: new(time.Hour)}))
	f.do("vanishlive end")
	tree := func() (entries string) {
		top := filepath.Dir(f.store.Root.Path)
		program.Must(t, filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error {
			info, err := os.Stat(path)
			if err == nil && info.Mode().Perm()&^map[bool]fs.FileMode{true: 0o700, false: 0o640}[info.IsDir()] != 0 {
				t.Errorf("%s has mode %s, which is wider than the source's", path, info.Mode())
			}
			entries += strings.TrimPrefix(path, top) + "\n"
			return err
		}))
		return entries
	}
	const run = `/v1/shop_web-0_6f1c2a9e/app/0-ended-\d{8}T\d{6}\.\d{3}Z/`
	ended := f.runs()[0]
	program.Must(t, f.store.RemoveIfEmpty(ended))
	if got := tree(); !regexp.MustCompile(run + "0.log.99991231-235959_999\n" + run + "max-age-3600\n$").MatchString(got) {
		t.Errorf("the archive holds%s", got)
	}

	program.Must(t, os.Remove(filepath.Join(f.store.Root.Path, ended.Dir, liveLink("0.log"))))
	program.Must(t, f.store.RemoveIfEmpty(ended))
	if got := tree(); got != "\n/v1\n" {
		t.Errorf("with no logs left, the archive holds%s", got)
	}
}

func TestNoLinkMatchesACollectorsGlob(t *testing.T) {
	f := newFixture(t)
	f.do("released link rotate0 link")
	matches, err := filepath.Glob(filepath.Join(f.store.Root.Path, "*", "*", "*", "*.log"))
	if err != nil || len(matches) > 0 || f.shape() != "000=a live=b" {
		t.Errorf("the archive holds %q, and the glob finds %q: %v", f.shape(), matches, err)
	}
}

// testdata/joined is frozen too. It has a file of two members, and the link to a live file under its rotated name.
func TestJoinedFilesAndTheLiveLinkStillOpen(t *testing.T) {
	store := At("testdata/joined")
	runs, err := store.Runs(app)
	program.Must(t, err)
	if len(runs) != 1 || runs[0].Live == nil || len(runs[0].Rotated) != 1 {
		t.Fatalf("the runs are %+v", runs)
	}
	joined := runs[0].Rotated[0].Best()
	file, err := os.Open(filepath.Join(store.Root.Path, runs[0].Dir, joined.Name))
	program.Must(t, err)
	defer file.Close()
	var seconds []int
	for member := range logdir.Members(file, 0, joined.Size) {
		seconds = append(seconds, member.Start.Second())
	}
	if diff := cmp.Diff([]int{1, 2}, seconds); diff != "" {
		t.Error(diff)
	}
}
