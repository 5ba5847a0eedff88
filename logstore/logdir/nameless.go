package logdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// step is one change to the disk.
type step struct {
	name string
	do   func() error
}

// steps takes the steps on a file in order, until one fails.
func (d *Dir) steps(file string, steps ...step) error {
	for _, s := range steps {
		if err := d.change(s.name, file, s.do); err != nil {
			return err
		}
	}
	return nil
}

// writeNameless returns a synced file with the mode, owner and times of model. It has no name yet, so a crash
// leaves nothing behind. name is for messages.
func (d *Dir) writeNameless(name string, model *os.File, write func(io.Writer) error) (*os.File, error) {
	var like unix.Stat_t
	if err := unix.Fstat(int(model.Fd()), &like); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: model.Name(), Err: err}
	}
	var fd int
	err := d.change("create", name, func() (err error) {
		fd, err = unix.Openat(d.fd, ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
		if errors.Is(err, unix.EOPNOTSUPP) {
			return fmt.Errorf("the filesystem has no O_TMPFILE; set containerLogCompressionLevel to 0: %w", err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "the new file")
	err = d.steps(name,
		step{"write", func() error { return write(file) }},
		step{"set the mode of", func() error { return unix.Fchmod(fd, like.Mode&0o777) }},
		step{"set the times of", func() error { return unix.UtimesNano(procPath(file), []unix.Timespec{like.Atim, like.Mtim}) }},
		step{"set the owner (needs CAP_CHOWN if not the agent's) of", func() error { return unix.Fchown(fd, int(like.Uid), int(like.Gid)) }},
		step{"sync", file.Sync},
	)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	// Its cached pages count toward the agent's memory limit, and reclaiming them there stalls rotation.
	_ = unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED)
	return file, nil
}

// name links a nameless file into the directory.
func (d *Dir) name(file *os.File, name string) error {
	return d.change("publish", name, func() error {
		return unix.Linkat(unix.AT_FDCWD, procPath(file), d.fd, name, unix.AT_SYMLINK_FOLLOW)
	})
}

func procPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }
