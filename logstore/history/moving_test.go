package history

import (
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/logtext"
	"github.com/sweepd/sweepd/test/program"
)

// readWhile reads the runs, and calls change after each write of the output.
func (f *fixture) readWhile(runs []Run, change func() error) (string, error) {
	var got strings.Builder
	out := &logtext.Output{OnWarn: f.warn, To: writerFunc(func(text []byte) error {
		got.Write(text)
		return change()
	})}
	err := Read(f.Context(), out, runs, allLines)
	return got.String(), err
}

// A Job's logs are most wanted just after it is deleted, which is when the archiver moves them.
func TestARunThatTheArchiverEndsDuringTheReadIsWhole(t *testing.T) {
	const open, ended = "archive/v1/ns_web_u1/app/0/", "archive/v1/ns_web_u1/app/0-ended-20260102T030405.000Z/"
	f := newFixture(t)
	link := logdir.LastName("0.log")
	f.write(open+"0.log.20260102-030405_000", "a", open+link, "b")
	runs, err := f.Runs(app)
	program.Must(t, err)
	program.Must(t, os.Rename(f.path(open), f.path(ended)))

	got, err := f.readWhile(runs, func() error {
		return logdir.IgnoreGone(os.Rename(f.path(ended+link), f.path(ended+"0.log.20260102-030405_001")))
	})
	if err != nil || f.warned.String() != "" || got != "a\nb\n" {
		t.Errorf("got %q, %v: %s", got, err, &f.warned)
	}
}

func TestARunThatTheKubeletRemovesDuringTheReadGoesOnInTheArchive(t *testing.T) {
	const links = "archive/v1/ns_web_u1/app/0/"
	for name, test := range map[string]struct {
		linked []string
		want   string
		warns  bool
	}{
		"all linked":      {linked: []string{rotated(0), rotated(1) + ".gz", rotated(2)}, want: "a\nb\nc\nd\n"},
		"one link is not": {linked: []string{rotated(0), rotated(1) + ".gz"}, want: "a\nb\nd\n", warns: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write(rotated(0), "a", rotated(1)+".gz", "b", rotated(2), "c", live, "d")
			program.Must(t, os.MkdirAll(f.path(links), 0o700))
			for _, file := range test.linked {
				program.Must(t, os.Link(f.path(file), f.path(links+path.Base(file))))
			}
			runs, err := f.Runs(app)
			program.Must(t, err)

			got, err := f.readWhile(runs, func() error { return os.RemoveAll(f.path(appDir)) })
			if warned := f.warned.String(); err != nil || (warned != "") != test.warns || got != test.want {
				t.Errorf("got %q, %v: %s", got, err, warned)
			}
		})
	}
}

func TestAnArchivedRunThatExpiresDuringTheReadIsWhole(t *testing.T) {
	const ended = "archive/v1/ns_web_u1/app/0-ended-20260102T030405.000Z/"
	f := newFixture(t)
	f.write(ended+"0.log.20260102-030460.gz", "a", ended+"0.log.20260102-030461.gz", "b", ended+"0.log.20260102-030462", "c")
	runs, err := f.Runs(app)
	program.Must(t, err)

	got, err := f.readWhile(runs, func() error { return os.RemoveAll(f.path(ended)) })
	if err != nil || f.warned.String() != "" || got != "a\nb\nc\n" {
		t.Errorf("got %q, %v: %s", got, err, &f.warned)
	}
}

// readAfter opens the runs, calls change, and only then reads.
func (f *fixture) readAfter(since time.Time, change func()) string {
	runs, err := f.Runs(app)
	program.Must(f, err)
	stretches, closeAll, err := Open(runs, since)
	defer closeAll()
	program.Must(f, err)
	change()
	var got strings.Builder
	out := &logtext.Output{OnWarn: f.warn, To: &got}
	program.Must(f, ReadStretches(f.Context(), out, stretches, Options{Filter: filter.Filter{Tail: -1, Since: since}}))
	return got.String()
}

// The log API leaves to the node the lines that Open has found.
func TestAnArchivedRunThatExpiresOnceItIsOpenIsWhole(t *testing.T) {
	const ended = "archive/v1/ns_web_u1/app/0-ended-20260102T030405.000Z/"
	f := newFixture(t)
	f.write(ended+"0.log.20260102-030460.gz", "a", ended+"0.log.20260102-030461.gz", "b")
	got := f.readAfter(time.Time{}, func() { f.remove(ended) })
	if f.warned.String() != "" || got != "a\nb\n" {
		t.Errorf("got %q: %s", got, &f.warned)
	}
}

func TestFilesThatAreJoinedAndThenRemovedByTheKubeletAreFoundInTheArchive(t *testing.T) {
	const links = "archive/v1/ns_web_u1/app/0/"
	f := newFixture(t)
	f.write(rotated(0), "a", rotated(1), "b", rotated(2), "c", live, "d")
	got := f.readAfter(time.Time{}, func() {
		f.join(0, 1)
		program.Must(t, os.MkdirAll(f.path(links), 0o700))
		f.move(rotated(0)+".gz", links+path.Base(rotated(0))+".gz")
		f.move(rotated(2), links+path.Base(rotated(2)))
		f.remove(appDir)
	})
	if f.warned.String() != "" || got != "a\nb\nc\nd\n" {
		t.Errorf("got %q: %s", got, &f.warned)
	}
}

func TestTheFirstFileOfAWindowIsMissedOnlyIfItWasDropped(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*fixture)
		want   string
		warns  bool
	}{
		"joined":  {change: func(f *fixture) { f.join(0, 1) }, want: "b\nc\nd\n"},
		"dropped": {change: func(f *fixture) { f.remove(rotated(0)); f.remove(rotated(1)) }, want: "c\nd\n", warns: true},
	} {
		f := newFixture(t)
		f.write(rotated(0), "a")
		program.Must(t, os.Chtimes(f.path(rotated(0)), epoch, epoch))
		f.seconds += 3600
		f.write(rotated(1), "b", rotated(2), "c", live, "d")
		got := f.readAfter(epoch.Add(time.Hour), func() { test.change(f) })
		if warned := f.warned.String(); (warned != "") != test.warns || got != test.want {
			t.Errorf("%s: got %q: %s", name, got, warned)
		}
	}
}
