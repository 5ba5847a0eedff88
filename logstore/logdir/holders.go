package logdir

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Holders tells who else has a file open.
type Holders int

// A file that has writers counts as Writers, whether or not it has readers too.
const (
	Nobody Holders = iota
	Readers
	Writers
)

// settledAfter is how long a file must be unchanged before it may be deleted, where leases cannot tell.
const settledAfter = 10 * time.Second

// Holders tells who has a file open.
func (d *Dir) Holders(name string) (Holders, error) {
	file, err := d.Open(name)
	if err != nil {
		return Writers, err
	}
	defer file.Close()
	return d.HoldersOf(file, settledAfter)
}

// HoldersOf asks the kernel, which refuses a read lease on a file that is open for
// writing, and a write lease on one that is open elsewhere at all. If the filesystem
// has no leases, or the file is another user's, one unchanged for settled counts as closed.
func (d *Dir) HoldersOf(file *os.File, settled time.Duration) (Holders, error) {
	lease := func(kind int) error {
		return d.change("lease", "", func() error {
			if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, kind); err != nil {
				return err
			}
			_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
			return err
		})
	}
	switch err := lease(unix.F_RDLCK); {
	case errors.Is(err, unix.EAGAIN):
		return Writers, nil
	case err != nil:
		info, err := Describe(file)
		if err != nil || time.Since(info.Changed).Abs() < settled {
			return Writers, err
		}
		return Nobody, nil
	case errors.Is(lease(unix.F_WRLCK), unix.EAGAIN):
		return Readers, nil
	}
	return Nobody, nil
}
