package lines

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

// AwaitPrinted waits until the bench/loadgen with that -control directory has printed its last line, and returns how many there were.
func AwaitPrinted(t program.T, control string) (count int) {
	t.Helper()
	program.Eventually(t, 5*time.Minute, func() error {
		text, err := os.ReadFile(filepath.Join(control, "printed"))
		if err == nil {
			count, err = strconv.Atoi(string(text))
		}
		return err
	})
	return count
}

// AwaitWhole waits until read finds lines 1 to count at path. Waiting covers a
// runtime that still has lines in its pipe, and a file that is being compressed.
func AwaitWhole(t program.T, read func(string) (Disk, error), path string, count int) (disk Disk) {
	t.Helper()
	program.Eventually(t, 45*time.Second, func() (err error) {
		if disk, err = read(path); err != nil {
			return err
		}
		return disk.Whole(count)
	})
	return disk
}

// AwaitNoScratch waits until the directory of that live file holds only it, its rotated files, and what a
// catch-up leaves for a minute.
func AwaitNoScratch(t program.T, live string) {
	t.Helper()
	program.Eventually(t, time.Minute, func() error {
		entries, err := os.ReadDir(filepath.Dir(live))
		for _, entry := range entries {
			suffix, _ := strings.CutPrefix(entry.Name(), filepath.Base(live))
			catchUp := catchUpName.MatchString(entry.Name()) || catchUpState.MatchString(entry.Name())
			if suffix != "" && !rotatedName.MatchString(suffix) && !catchUp {
				return fmt.Errorf("%s is left beside %s", entry.Name(), live)
			}
		}
		return err
	})
}
