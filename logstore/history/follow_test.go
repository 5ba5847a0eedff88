package history

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/test/program"
)

func (f *fixture) move(from, to string) { program.Must(f, os.Rename(f.path(from), f.path(to))) }

// rotate makes the live file the nth rotated one, and starts the next with words.
func (f *fixture) rotate(n int, words string) {
	f.move(live, rotated(n))
	f.write(live, words)
}

func (f *fixture) compress(name string) {
	content, err := os.ReadFile(f.path(name))
	program.Must(f, err)
	f.raw(name+".gz", packed(string(content)))
	f.remove(name)
}

// join compresses the rotated files from first to last, and appends the others to the first, as the agent does.
func (f *fixture) join(first, last int) {
	for n := first; n <= last; n++ {
		content, err := os.ReadFile(f.path(rotated(n)))
		program.Must(f, err)
		f.raw(rotated(first)+".gz", packed(string(content)))
		f.remove(rotated(n))
	}
}

func (f *fixture) truncate(size int64) { program.Must(f, os.Truncate(f.path(live), size)) }

func (f *fixture) remove(name string) { program.Must(f, os.RemoveAll(f.path(name))) }

// Each case acts while the reader is held up by printing its first line. The container has exited by then.
func TestFollow(t *testing.T) {
	for name, test := range map[string]struct {
		act           func(f *fixture)
		want, warning string
	}{
		"more lines": {func(f *fixture) { f.write(live, "c d+") }, "a bc d", ""},
		"a rotation": {func(f *fixture) { f.write(live, "c+"); f.rotate(1, "d") }, "a bcd ", ""},
		"several rotations, and compression": {func(f *fixture) {
			f.rotate(1, "c")
			f.rotate(2, "d")
			f.rotate(3, "e")
			f.compress(rotated(1))
			f.compress(rotated(2))
			f.remove(rotated(0))
		}, "a bc d e ", ""},
		"the files ahead of it are joined": {func(f *fixture) {
			f.rotate(1, "c")
			f.rotate(2, "d")
			f.rotate(3, "e")
			f.rotate(4, "f")
			f.join(2, 3)
		}, "a bc d e f ", ""},
		"its own files are joined with those ahead": {func(f *fixture) {
			f.rotate(1, "c")
			f.rotate(2, "d")
			f.rotate(3, "e")
			f.join(0, 2)
		}, "a bc d e ", ""},
		"the kubelet's rotation": {func(f *fixture) {
			f.move(live, live+".20260101-000000")
			f.write(live, "c")
			f.rotate(1, "d")
			f.compress(live + ".20260101-000000")
		}, "a bc d ", ""},
		"an exit in mid-rotation": {func(f *fixture) { f.rotate(1, "c"); f.move(live, rotated(2)) }, "a bc ", ""},
		"the file ages out":       {func(f *fixture) { f.write(live, "c"); f.rotate(1, "d"); f.remove(rotated(0)); f.remove(rotated(1)) }, "a bc d ", ""},
		"pruning outruns it": {func(f *fixture) {
			f.rotate(1, "lost")
			f.rotate(2, "d")
			f.rotate(3, "e")
			f.remove(rotated(0))
			f.remove(rotated(1))
			f.remove(rotated(2))
		}, "a b d e ", "pruning outran the reader"},
		"the pod is deleted": {func(f *fixture) { f.write(live, "c"); f.remove("pods") }, "a bc ", ""},
		"the pod is deleted while it lags": {func(f *fixture) {
			f.rotate(1, "lost")
			f.remove("pods")
			time.Sleep(maxUnseen + followPoll)
		}, "a b ", "removed while the reader was behind"},
		"damage":       {func(f *fixture) { f.raw(live, "garbage\n"); f.write(live, "c") }, "a b c ", "not CRI records"},
		"a truncation": {func(f *fixture) { f.truncate(0); f.write(live, "c") }, "a b c ", "was truncated"},
		"a truncation, and growth past the old end": {func(f *fixture) {
			f.truncate(0)
			f.write(live, "c d e f g")
		}, "a b c d e f g ", "was truncated"},
		"a truncation that keeps the first records": {func(f *fixture) {
			f.truncate(75)
			f.write(live, "c d e")
		}, "a b c d e ", "was truncated"},
		"a truncation under a writer that does not append": {func(f *fixture) {
			f.truncate(0)
			f.truncate(500)
			f.write(live, "c")
		}, "a b c ", "NUL bytes"},
		"logrotate's copytruncate, and then a rotation": {func(f *fixture) {
			content, err := os.ReadFile(f.path(live))
			program.Must(f, err)
			f.raw(live+".1", string(content))
			f.truncate(0)
			f.write(live, "c")
			f.rotate(1, "d")
		}, "a b c d ", "was truncated"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.write(rotated(0), "old", live, "older a b+")
			var out strings.Builder
			err := f.print(t.Context(), writerFunc(func(p []byte) error {
				if out.Len() == 0 {
					test.act(f)
				}
				out.Write(p)
				return nil
			}), Options{Filter: filter.Filter{Tail: 1}, Follow: true, Exited: func(context.Context, Run) bool { return true }})
			got, said := strings.ReplaceAll(out.String(), "\n", " "), f.warned.String()
			if got != test.want || !strings.Contains(said, test.warning) || errors.Is(err, errIncomplete) != (test.warning != "") {
				t.Errorf("got %q, %v, %q; want %q and %q", got, err, said, test.want, test.warning)
			}
		})
	}
}

// The runtime goes on writing the old file after the rename, and even after it has made the new one.
func TestFollowWaitsForTheRuntime(t *testing.T) {
	f := newFixture(t)
	f.write(rotated(0), "a")
	old, err := os.OpenFile(f.path(rotated(0)), os.O_WRONLY|os.O_APPEND, 0)
	program.Must(t, err)
	defer old.Close()
	var out program.Buffer
	ctx, interrupt := context.WithCancel(t.Context())
	var asked atomic.Bool
	ended := make(chan error, 1)
	go func() {
		ended <- f.print(ctx, &out, Options{Filter: allLines.Filter, Follow: true, Exited: func(context.Context, Run) bool { asked.Store(true); return false }})
	}()
	late := func(word string) {
		record := f.records(word)
		for _, half := range []string{record[:9], record[9:]} {
			_, err := old.WriteString(half)
			program.Must(t, err)
			time.Sleep(2 * followPoll)
		}
		out.Await(t, word)
	}
	out.Await(t, "a")
	late("b")
	f.write(live, "d")
	late("c")
	program.Must(t, old.Close())
	out.Await(t, "d")
	interrupt()
	if err := <-ended; out.String() != "a\nb\nc\nd\n" || !errors.Is(err, context.Canceled) || f.warned.String() != "" || !asked.Load() {
		t.Errorf("got %q, %v, %q", &out, err, &f.warned)
	}
}
