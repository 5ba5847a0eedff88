package history

import (
	"os"
	"path"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/logtext"
	"github.com/sweepd/sweepd/test/program"
)

// A Job's logs are most wanted just after it is deleted, which is when the archiver moves them.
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
