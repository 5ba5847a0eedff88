package logdir

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// ErrNotRegular means that a log's name belongs to a symlink, a FIFO or the like.
var ErrNotRegular = errors.New("not a regular file")

// File describes a regular file.
type File struct {
	Name string
	Size int64
	// Modified is when its last record was written.
	Modified time.Time
	// Changed is when it was last written, renamed or linked.
	Changed time.Time
	Inode   uint64
	// Shared is true if it has another name, as in the archive.
	Shared bool
}

// GrowthSince returns how much was written to a live file since an earlier look, which may have been at its predecessor.
func (f File) GrowthSince(earlier File) int64 {
	if f.Inode == earlier.Inode && f.Size >= earlier.Size {
		return f.Size - earlier.Size
	}
	return f.Size
}

func fileOf(name string, stat *unix.Stat_t) (File, error) {
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return File{}, &fs.PathError{Op: "stat", Path: name, Err: ErrNotRegular}
	}
	return File{
		Name: name, Size: stat.Size, Inode: stat.Ino, Shared: stat.Nlink > 1,
		Modified: time.Unix(stat.Mtim.Unix()), Changed: time.Unix(stat.Ctim.Unix()),
	}, nil
}

func statAt(dirFD int, name string) (File, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(dirFD, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return File{}, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return fileOf(name, &stat)
}

// Describe describes a file that is open.
func Describe(file *os.File) (File, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return File{}, &fs.PathError{Op: "stat", Path: file.Name(), Err: err}
	}
	return fileOf(filepath.Base(file.Name()), &stat)
}

// Dir is one open directory of log files. It is for one goroutine at a time.
type Dir struct {
	path   string
	file   *os.File
	fd     int
	before func(step string) error
}

// Close releases the directory.
func (d *Dir) Close() { _ = d.file.Close() }

// Path returns the full path of a file, for messages.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// change makes one change to the disk.
func (d *Dir) change(step, name string, do func() error) error {
	var err error
	if d.before != nil {
		err = d.before(step)
	}
	if err == nil {
		err = do()
	}
	if err != nil {
		return &fs.PathError{Op: step, Path: d.Path(name), Err: err}
	}
	return nil
}

// Names returns the sorted names of all entries, logs or not. It reads them in one
// system call: between two, a file could be compressed and neither of its names be seen.
func (d *Dir) Names() ([]string, error) {
	const longestEntry, maxTries = 512, 8
	buffer := make([]byte, 4<<10) // A constant size keeps the usual one off the heap.
	for try := 1; ; try++ {
		if _, err := d.file.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
		var names []string
		calls, total := 0, 0
		for {
			n, err := unix.Getdents(d.fd, buffer)
			if err != nil {
				return nil, &fs.PathError{Op: "list", Path: d.path, Err: err}
			} else if n == 0 {
				break
			}
			_, _, names = unix.ParseDirent(buffer[:n], -1, names)
			calls, total = calls+1, total+n
		}
		// A signal cuts a call short too, and some filesystems always do.
		if calls <= 1 || try == maxTries {
			slices.Sort(names)
			return slices.Compact(names), nil
		}
		buffer = make([]byte, max(2*total+longestEntry, len(buffer)))
	}
}

// Stat describes a regular file.
func (d *Dir) Stat(name string) (File, error) { return statAt(d.fd, name) }

// Open opens a regular file for reading.
func (d *Dir) Open(name string) (*os.File, error) {
	file, err := d.open(name, unix.O_RDONLY)
	if err == nil {
		keepAccessTime(file)
	}
	return file, err
}

func (d *Dir) open(name string, access int) (*os.File, error) {
	flags := access | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC
	if _, err := d.Stat(name); err != nil {
		return nil, err // Even opening a FIFO or a device has effects.
	}
	fd, err := unix.Openat(d.fd, name, flags, 0)
	// A lease that Holders takes lasts microseconds, but fails a non-blocking open.
	for tries := 0; (errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR)) && tries < 1000; tries++ {
		time.Sleep(time.Millisecond)
		fd, err = unix.Openat(d.fd, name, flags, 0)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: d.Path(name), Err: err}
	}
	file := os.NewFile(uintptr(fd), d.Path(name))
	if _, err := Describe(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Rotate gives the live file the next of sweepd's names, and returns that.
func (d *Dir) Rotate(live string, now time.Time) (string, error) {
	names, err := d.Names()
	if err != nil {
		return "", err
	}
	name := nextName(live, names, now)
	return name, d.Rename(live, name)
}

// Rename fails with fs.ErrExist rather than replace a file.
func (d *Dir) Rename(from, to string) error {
	return d.change("rename", from, func() error {
		return asNoRoom(unix.Renameat2(d.fd, from, d.fd, to, unix.RENAME_NOREPLACE))
	})
}

// Link gives a file of source another name here.
func (d *Dir) Link(source *Dir, from, to string) error {
	return d.change("link", to, func() error { return asNoRoom(unix.Linkat(source.fd, from, d.fd, to, 0)) })
}

// Modified returns when an entry was last added, renamed or removed.
func (d *Dir) Modified() (time.Time, error) {
	info, err := d.file.Stat()
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// Remove removes a file.
func (d *Dir) Remove(name string) error {
	return d.change("remove", name, func() error { return unix.Unlinkat(d.fd, name, 0) })
}
