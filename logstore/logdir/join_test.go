package logdir

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

func recordAt(second int) string {
	return fmt.Sprintf("2026-01-02T03:04:%02dZ stdout F line %d\n", second, second)
}

// compressedFiles makes that many files of one record each.
func compressedFiles(t *testing.T, dir *Dir, count int) (files []File) {
	for i := range count {
		name := fmt.Sprintf("0.log.20260102-030405_%03d", i)
		program.Must(t, os.WriteFile(dir.Path(name), []byte(recordAt(i)), 0o640))
		_, file, err := dir.Compress(t.Context(), name, 2, 1<<20)
		program.Must(t, err)
		files = append(files, file)
	}
	return files
}

func zcat(t *testing.T, dir *Dir) string {
	return program.Run(t, "sh", "-c", `zcat "$0"/0.log.*.gz`, dir.Path(""))
}

func TestAJoinThatStopsAtAnyStepIsMendedToEachLineOnce(t *testing.T) {
	for stopAt, stopped := 0, true; stopped; stopAt++ {
		stepsLeft := 1 << 20
		dir := dirWithFile(t, func(string) error {
			if stepsLeft--; stepsLeft < 0 {
				return syscall.EIO
			}
			return nil
		})
		files := compressedFiles(t, dir, 2)
		stepsLeft = stopAt
		stopped = dir.Join(files[0], files[1], func() error { return nil }) != nil

		stepsLeft = 1 << 20
		if run, err := dir.Run("0.log"); err != nil || run.Size() != files[0].Size+files[1].Size {
			t.Errorf("stopped at step %d, the listing has %d bytes: %v", stopAt, run.Size(), err)
		}
		program.Must(t, dir.Mend("0.log"))
		names, err := dir.Names()
		if got := zcat(t, dir); err != nil || got != recordAt(0)+recordAt(1) || strings.HasPrefix(names[0], ".") {
			t.Errorf("stopped at step %d, %q hold %q: %v", stopAt, names, got, err)
		}
		if !stopped && (len(names) != 1 || stopAt < 5) {
			t.Errorf("a join of %d steps left %q", stopAt, names)
		}
	}
}

func TestTrimmingRemovesWholeMembersAndNeverTheLast(t *testing.T) {
	dir := dirWithFile(t, nil)
	files := compressedFiles(t, dir, 3)
	joined := func() File {
		file, err := dir.Stat(files[0].Name)
		program.Must(t, err)
		return file
	}
	for _, newer := range files[1:] {
		program.Must(t, dir.Join(joined(), newer, func() error { return nil }))
	}
	if size, err := dir.BytesBefore(joined(), time.Date(2026, 1, 2, 3, 4, 1, 5, time.UTC)); err != nil || size != files[0].Size {
		t.Errorf("%d bytes lie before the second member, want %d: %v", size, files[0].Size, err)
	}
	for _, want := range []string{recordAt(1) + recordAt(2), recordAt(2), recordAt(2)} {
		_, err := dir.Trim(joined(), 1)
		if got := zcat(t, dir); err != nil || got != want {
			t.Errorf("got %q, want %q: %v", got, want, err)
		}
	}
	program.Must(t, os.Truncate(dir.Path(files[0].Name), joined().Size-1))
	if err := dir.CheckEnd(joined()); !errors.Is(err, ErrDamaged) {
		t.Errorf("a cut file gave %v", err)
	}
}
