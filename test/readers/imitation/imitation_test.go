package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

// scene steps an imitation by hand on a made-up clock, so that no test depends on timing.
type scene struct {
	*embedded.Container
	t         *testing.T
	tally     *readers.Tally
	config    config
	imitation imitation
	now       time.Time
	rotations int
}

// newScene has the imitation read a first file to its end.
func newScene(t *testing.T, kind readers.Kind) *scene {
	c := embedded.Start(t, embedded.CRIO).Run(embedded.Spec{Pod: "web"}) // This flavour closes the old file at once.
	s := &scene{Container: c, t: t, tally: &readers.Tally{}, now: time.Unix(1e9, 0)}
	link := c.Link()
	s.config = config{
		of: string(kind), live: c.Path, link: link, links: filepath.Join(filepath.Dir(link), "*.log"),
		fromHead: true, checkpoints: checkpoints{}, output: s.tally.Writer("default web main|"),
	}
	s.start()
	t.Cleanup(func() { s.imitation.close() })
	first := s.print()
	s.run(0)
	s.wantMissed(first.Last)
	return s
}

func (s *scene) start() {
	var err error
	s.imitation, err = newImitation(s.config)
	program.Must(s.t, err)
}

// restart ends the imitation, calls meanwhile, and starts it again.
func (s *scene) restart(meanwhile func()) {
	s.config.checkpoints, s.config.fromHead = s.imitation.close(), false
	meanwhile()
	s.start()
}

// print writes more than any imitation reads in a few steps, and returns those lines.
func (s *scene) print() readers.Gap {
	return readers.Gap{First: s.Print(0) + 1, Last: s.Print(512 << 10)}
}

// run lets the imitation work for that long.
func (s *scene) run(span time.Duration) {
	for end := s.now.Add(span); ; {
		idle := s.imitation.step(s.now)
		// A second step takes an event that was behind the first.
		if idle = min(idle, s.imitation.step(s.now)); idle > 0 && s.now.Equal(end) {
			return
		}
		s.now = s.now.Add(min(max(idle, 0), end.Sub(s.now)))
	}
}

func (s *scene) rename() (rotated string) {
	s.rotations++
	rotated = fmt.Sprintf("%s.20300101-%06d", s.Path, s.rotations)
	program.Must(s.t, os.Rename(s.Path, rotated))
	return rotated
}

func (s *scene) rotate() (rotated string) {
	rotated = s.rename()
	program.Must(s.t, s.Reopen())
	return rotated
}

func (s *scene) wantMissed(last int, want ...readers.Gap) {
	s.t.Helper()
	if got := s.tally.Gaps(1, last); !slices.Equal(got, want) || s.tally.Duplicated() > 0 {
		s.t.Fatalf("missed %v and duplicated %d lines, want to miss %v", got, s.tally.Duplicated(), want)
	}
}

// wantOpen checks whether this process has the rotated file open, which the runtime has not.
func (s *scene) wantOpen(rotated string, want bool) {
	s.t.Helper()
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	program.Must(s.t, err)
	got := slices.ContainsFunc(descriptors, func(descriptor string) bool {
		target, _ := os.Readlink(descriptor)
		return strings.Contains(target, rotated)
	})
	if got != want {
		s.t.Fatalf("%s is open: %t, want %t", rotated, got, want)
	}
}

func TestFluentBitFollowsARenameIfTheNewFileIsThere(t *testing.T) {
	s := newScene(t, readers.FluentBitImitation)
	s.print()
	rotated := s.rotate()
	last := s.print().Last
	s.run(0)
	s.wantMissed(last)

	s.run(4 * time.Second)
	s.wantOpen(rotated, true)
	s.run(6 * time.Second)
	s.wantOpen(rotated, false)
}

func TestFluentBitWaitsForItsScanIfTheNewFileIsLate(t *testing.T) {
	s := newScene(t, readers.FluentBitImitation)
	s.rename()
	s.run(0)
	program.Must(t, s.Reopen())
	between := s.print()
	s.rotate()
	last := s.print().Last
	s.run(59 * time.Second)
	s.wantMissed(last, readers.Gap{First: between.First, Last: last})
	s.run(time.Second)
	s.wantMissed(last, between)
}

func TestFluentBitDropsADeletedFileUnread(t *testing.T) {
	s := newScene(t, readers.FluentBitImitation)
	unread := s.print()
	rotated := s.rotate()
	program.Must(t, os.Remove(rotated))
	last := s.print().Last
	s.run(0)
	s.wantOpen(rotated, false)
	s.wantMissed(last, readers.Gap{First: unread.Last + 1 - s.tally.Missed(1, last), Last: unread.Last})
	if missed := s.tally.Missed(1, last); missed < (unread.Last-unread.First)/2 {
		t.Errorf("missed only %d lines of %v", missed, unread)
	}
}

func TestFilebeatFindsOnlyTheFileThatIsLiveAtAScan(t *testing.T) {
	s := newScene(t, readers.Filebeat)
	s.rotate()
	between := s.print()
	s.rotate()
	last := s.print().Last
	s.run(9 * time.Second)
	s.wantMissed(last, readers.Gap{First: between.First, Last: last})
	s.run(time.Second)
	s.wantMissed(last, between)
}

func TestFilebeatSkipsASmallFile(t *testing.T) {
	s := newScene(t, readers.Filebeat)
	s.rotate()
	small := readers.Gap{First: s.Print(0) + 1, Last: s.Print(500)}
	s.run(10 * time.Second)
	s.wantMissed(small.Last, small)
	last := s.print().Last
	s.run(10 * time.Second)
	s.wantMissed(last)
}

func TestFilebeatPollsADeletedFileUntilItIsIdle(t *testing.T) {
	s := newScene(t, readers.Filebeat)
	unread := s.print()
	rotated := s.rotate()
	program.Must(t, os.Remove(rotated))
	s.run(1900 * time.Millisecond)
	s.wantMissed(unread.Last, unread)
	s.run(100 * time.Millisecond)
	s.wantMissed(unread.Last)

	s.run(5 * time.Minute)
	s.wantOpen(rotated, true)
	s.run(5 * time.Second)
	s.wantOpen(rotated, false)
}

func TestFilebeatGoesOnWhereItClosedAnIdleFile(t *testing.T) {
	s := newScene(t, readers.Filebeat)
	s.run(6 * time.Minute)
	last := s.print().Last
	s.run(10 * time.Second)
	s.wantMissed(last)
}

func TestVectorFindsRotatedFilesWhileTheyArePlain(t *testing.T) {
	s := newScene(t, readers.Vector)
	s.rotate()
	compressed := s.print()
	program.Run(t, "gzip", s.rotate())
	s.print()
	s.rotate()
	last := s.print().Last
	s.run(59 * time.Second)
	s.wantMissed(last, readers.Gap{First: compressed.First, Last: last})
	s.run(4 * time.Second)
	s.wantMissed(last, compressed)
}

func TestVectorReadsADeletedFileAndClosesItAfterAScan(t *testing.T) {
	s := newScene(t, readers.Vector)
	last := s.print().Last
	rotated := s.rotate()
	program.Must(t, os.Remove(rotated))
	s.run(59 * time.Second)
	s.wantMissed(last)
	s.wantOpen(rotated, true)
	s.run(15 * time.Second)
	s.wantOpen(rotated, false)
}

func TestFollowersDrainARenamedFileAndOpenItsPathAgain(t *testing.T) {
	for _, kind := range []readers.Kind{readers.Promtail, readers.Fluentd, readers.Datadog, readers.VLAgent} {
		t.Run(string(kind), func(t *testing.T) {
			s := newScene(t, kind)
			s.print()
			rotated := s.rotate()
			between := s.print()
			s.rotate()
			last := s.print().Last
			s.run(2 * time.Second)
			s.wantMissed(last, between)
			s.run(62 * time.Second)
			s.wantOpen(rotated, false)
		})
	}
}

func TestWhatARestartAcrossARotationCosts(t *testing.T) {
	// The rest of the old file, and the start of the new one.
	for kind, misses := range map[readers.Kind]struct{ rest, start bool }{
		readers.FluentBitImitation: {rest: true, start: true},
		readers.Promtail:           {rest: true, start: true},
		readers.Datadog:            {rest: true, start: true},
		readers.Filebeat:           {rest: true},
		readers.Fluentd:            {rest: true},
		readers.Vector:             {},
		readers.VLAgent:            {},
	} {
		t.Run(string(kind), func(t *testing.T) {
			s := newScene(t, kind)
			var rest, start readers.Gap
			s.restart(func() {
				rest = s.print()
				s.rotate()
				start = s.print()
				s.print()
			})
			s.run(time.Second)
			last := s.print().Last
			s.run(15 * time.Second)
			missedRest, missedStart := s.tally.Missed(rest.First, rest.Last) > 0, s.tally.Missed(start.First, start.Last) > 0
			if missedRest != misses.rest || missedStart != misses.start || s.tally.Last() != last || s.tally.Duplicated() > 0 {
				t.Errorf("it missed %v of %d lines, and duplicated %d", s.tally.Gaps(1, last), last, s.tally.Duplicated())
			}
		})
	}
}

func TestLabelsComeFromALinksName(t *testing.T) {
	id := strings.Repeat("a", 64)
	const right, none = "shop web main", ""
	for name, want := range map[string][3]string{
		"web_shop_main-" + id + ".log":    {right, right, right},
		"R-web_shop_main-" + id + ".log":  {right, none, right},
		"web_shop_main-" + id + "..log":   {right, right, none},
		"r1-web_shop_main-" + id + ".log": {"shop r1-web main", "shop r1-web main", right},
	} {
		got := [3]string{fluentBitLabels(name), fluentdLabels(name), filebeatLabels(name, "web_shop_main-"+id+".log")}
		if got != want {
			t.Errorf("%s: Fluent Bit, Fluentd and Filebeat give %q, want %q", name, got, want)
		}
	}
}
