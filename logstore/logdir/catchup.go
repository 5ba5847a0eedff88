package logdir

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// backlogPrefix starts the name of the file that lists what a run owes its collector. No collector's glob matches it.
	backlogPrefix = ".catch-up-"
	scratchSuffix = ".new"
	// catchUpsAttribute counts the catch-up files that a directory has had.
	catchUpsAttribute = "user.sweepd.catch-ups"
	// catchUpNames is how many names are used before one comes again. Some collectors keep offsets by path.
	catchUpNames = 100
)

// CatchUpRun returns the run that a catch-up file or a backlog belongs to.
func CatchUpRun(name string) (attempt int, ok bool) {
	if number, isBacklog := strings.CutPrefix(name, backlogPrefix); isBacklog {
		return Attempt(strings.TrimSuffix(number, scratchSuffix) + ".log")
	}
	number, isLog := strings.CutSuffix(name, ".log")
	parsed, err := strconv.ParseUint(number, 10, 31)
	return int(parsed), isLog && err == nil && LiveName(int(parsed)) != name
}

// CreateCatchUp makes a run's next catch-up file, with the mode and owner of model. Its name is the live file's after
// more zeros each time: collectors accept only digits there, and the kubelet reads them as the count of restarts.
func (d *Dir) CreateCatchUp(attempt int, model Pin) (*os.File, error) {
	made, _ := strconv.Atoi(string(d.attribute(catchUpsAttribute)))
	d.setAttribute(catchUpsAttribute, []byte(strconv.Itoa(made+1)))
	name := strings.Repeat("0", 1+made%catchUpNames) + LiveName(attempt)
	var like unix.Stat_t
	if err := unix.Fstat(int(model.path.Fd()), &like); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: model.path.Name(), Err: err}
	}
	if err := d.createEmpty(name, &like); err != nil {
		return nil, err
	}
	return d.OpenCatchUp(name)
}

// OpenCatchUp opens a catch-up file for appending.
func (d *Dir) OpenCatchUp(name string) (*os.File, error) {
	return d.open(name, unix.O_WRONLY|unix.O_APPEND)
}

// PunchHole frees the blocks of a part of a file, and keeps its size.
func PunchHole(file *os.File, from, to int64) error {
	err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, from, to-from)
	if err != nil {
		return &fs.PathError{Op: "punch a hole in", Path: file.Name(), Err: err}
	}
	return nil
}

func backlogName(attempt int) string { return backlogPrefix + strconv.Itoa(attempt) }

// ReadBacklog returns what WriteBacklog wrote.
func (d *Dir) ReadBacklog(attempt int) ([]byte, error) {
	file, err := d.Open(backlogName(attempt))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// WriteBacklog replaces a run's backlog in one step. It does not sync: no collector outlasts a power cut either.
func (d *Dir) WriteBacklog(attempt int, content []byte) error {
	name := backlogName(attempt)
	return d.change("write", name, func() error {
		flags := unix.O_CREAT | unix.O_TRUNC | unix.O_WRONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC
		fd, err := unix.Openat(d.fd, name+scratchSuffix, flags, 0o600)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), d.Path(name))
		_, err = file.Write(content)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		return unix.Renameat(d.fd, name+scratchSuffix, d.fd, name)
	})
}

// RemoveBacklog removes a run's backlog, if it has one.
func (d *Dir) RemoveBacklog(attempt int) error { return IgnoreGone(d.Remove(backlogName(attempt))) }
