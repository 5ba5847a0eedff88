package logdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

const (
	rotated = "0.log.20260102-030405_000"
	content = "2026-01-02T03:04:05Z stdout F hello\n"
)

func dirWithFile(t *testing.T, before func(step string) error) *Dir {
	dir, err := Root{Path: t.TempDir(), Before: before}.Open(".")
	program.Must(t, err)
	t.Cleanup(dir.Close)
	program.Must(t, os.WriteFile(dir.Path(rotated), []byte(content), 0o640))
	return dir
}

func wantNames(t *testing.T, dir *Dir, want ...string) {
	t.Helper()
	if names, err := dir.Names(); err != nil || !slices.Equal(names, want) {
		t.Errorf("the directory holds %q, want %q: %v", names, want, err)
	}
}

func TestAnArchiveKeepsModeOwnerAndTime(t *testing.T) {
	dir, modified := dirWithFile(t, nil), time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
	uid, gid := os.Getuid(), os.Getgid()
	if uid == 0 {
		uid, gid = 1234, 5678
	}
	path := dir.Path(rotated)
	program.Must(t, errors.Join(os.Chown(path, uid, gid), os.Chmod(path, 0o604), os.Chtimes(path, modified, modified)))
	_, _, err := dir.Compress(t.Context(), rotated, 2, 1<<20)
	program.Must(t, err)

	wantNames(t, dir, rotated+".gz")
	info, err := os.Stat(path + ".gz")
	program.Must(t, err)
	if stat := info.Sys().(*syscall.Stat_t); info.Mode() != 0o604 || int(stat.Uid) != uid || int(stat.Gid) != gid || !info.ModTime().Equal(modified) {
		t.Errorf("the archive has mode %v, owner %d:%d and time %v", info.Mode(), stat.Uid, stat.Gid, info.ModTime())
	}
	if unpacked := program.Run(t, "gzip", "-dc", path+".gz"); unpacked != content {
		t.Errorf("the archive holds %q", unpacked)
	}
}

func TestARotatedFileIsPinnedInEitherForm(t *testing.T) {
	dir := dirWithFile(t, nil)
	wantPinned := func(name string) {
		t.Helper()
		pin, err := dir.PinRotated(rotated)
		program.Must(t, err)
		defer pin.Release()
		if pin.File.Name != name {
			t.Errorf("pinned %s, want %s", pin.File.Name, name)
		}
	}
	wantPinned(rotated)
	_, _, err := dir.Compress(t.Context(), rotated, 2, 1<<20)
	program.Must(t, err)
	wantPinned(rotated + ".gz")
}

func TestASourceGoesOnlyAfterItsArchiveAndItsNameAreSynced(t *testing.T) {
	for failing, want := range map[string][]string{
		"write": {rotated}, "sync": {rotated}, "publish": {rotated}, "sync directory": {rotated, rotated + ".gz"},
	} {
		t.Run(failing, func(t *testing.T) {
			dir := dirWithFile(t, func(step string) error {
				if step == failing {
					return syscall.EIO
				}
				return nil
			})
			if _, _, err := dir.Compress(t.Context(), rotated, 2, 1<<20); !errors.Is(err, syscall.EIO) {
				t.Errorf("got %v, want the disk's error", err)
			}
			wantNames(t, dir, want...)
		})
	}
}

func TestAFileThatGrowsWhileItIsCompressedStays(t *testing.T) {
	var dir *Dir
	dir = dirWithFile(t, func(step string) error {
		if step == "sync" {
			return os.WriteFile(dir.Path(rotated), []byte(content+content), 0)
		}
		return nil
	})
	if _, _, err := dir.Compress(t.Context(), rotated, 2, 1<<20); !errors.Is(err, ErrStillWritten) {
		t.Errorf("got %v, want ErrStillWritten", err)
	}
	wantNames(t, dir, rotated)
}

func TestWithoutLeasesAFileIsClosedOnceItHasSettled(t *testing.T) {
	dir := dirWithFile(t, func(string) error { return syscall.EINVAL })
	file, err := dir.Open(rotated)
	program.Must(t, err)
	defer file.Close()
	for settled, want := range map[time.Duration]Holders{time.Hour: Writers, 0: Nobody} {
		if got, err := dir.HoldersOf(file, settled); got != want || err != nil {
			t.Errorf("settled after %s: got %v, want %v: %v", settled, got, want, err)
		}
	}
}

func TestRenameReplacesNothing(t *testing.T) {
	dir := dirWithFile(t, nil)
	program.Must(t, os.WriteFile(dir.Path("0.log"), nil, 0o640))
	if err := dir.Rename(rotated, "0.log"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v, want ErrExist", err)
	}
}

func TestTheNextNameSortsLast(t *testing.T) {
	now := time.Date(2026, 1, 2, 16, 4, 5, 0, time.FixedZone("east", 3600))
	for there, want := range map[string]string{
		"0.log":                        "0.log.20260102-030360",
		"0.log.20260102-030405":        "0.log.20260102-030460",
		"0.log.20260102-240000":        "0.log.20260102-030360",
		"0.log.20260102-230405.gz":     "0.log.20260102-230460",
		".0.log.20260102-030461":       "0.log.20260102-030462",
		"1.log.20260102-030467":        "0.log.20260102-030360",
		"0.log.20260102-030467.gz":     "0.log.20260102-030468",
		"0.log.20260102-030499":        "0.log.20260102-030560",
		"0.log.20260102-235999":        "0.log.20260103-000060",
		"0.log.20260102-030459_999.gz": "0.log.20260102-030460",
		"0.log.20300101-000000_000":    "0.log.20300101-000060",
	} {
		if got := nextName("0.log", []string{there}, now); got != want {
			t.Errorf("beside %s: got %s, want %s", there, got, want)
		}
	}
}

// The kubelet prunes by name, and stamps its names in the host's zone.
func TestInEveryZoneTheKubeletsNextNameSortsAfterOurs(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	ours := nextName("0.log", nil, now)
	for hours := -12; hours <= 14; hours++ {
		theirs := "0.log." + now.Add(time.Second).In(time.FixedZone("", hours*3600)).Format("20060102-150405")
		if theirs <= ours {
			t.Errorf("at UTC%+d, %s sorts before %s", hours, theirs, ours)
		}
	}
}

func TestOpenStaysBelowTheRoot(t *testing.T) {
	root, outside := Root{Path: t.TempDir()}, t.TempDir()
	relative, err := filepath.Rel(root.Path, outside)
	program.Must(t, errors.Join(err, os.Symlink(outside, root.Path+"/absolute"), os.Symlink(relative, root.Path+"/relative")))
	for _, way := range []string{"absolute", "relative", relative, outside} {
		if dir, err := root.Open(way); err == nil {
			dir.Close()
			t.Errorf("opened %s", way)
		}
	}
}
