package logdir

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// stagedPrefix hides a file of a rotation in progress from the kubelet, which
// would compress or prune anything that is named N.log.*.
const stagedPrefix = "."

// ErrNoRoom means that the filesystem is out of blocks or inodes.
var ErrNoRoom = errors.New("the disk has no room for a new log file")

// IsStaged reports whether a file belongs to a rotation in progress.
func IsStaged(name string) bool { return strings.HasPrefix(name, stagedPrefix) }

// Published returns the name that a staged file will have.
func Published(name string) string { return strings.TrimPrefix(name, stagedPrefix) }

// StagedName is the reverse of Published.
func StagedName(name string) string { return stagedPrefix + name }

// NextStaged returns the staged name for the next rotation of a live file.
func (d *Dir) NextStaged(live string, now time.Time) (string, error) {
	names, err := d.Names()
	return stagedPrefix + nextName(live, names, now), err
}

// Staged returns the staged files of a run, oldest first.
func (d *Dir) Staged(live string) ([]File, error) {
	names, err := d.Names()
	var files []File
	for _, name := range names {
		parsed, rotated := parseRotated(name)
		if !rotated || !parsed.staged || parsed.live != live {
			continue
		}
		if file, err := d.Stat(name); err == nil {
			files = append(files, file)
		}
	}
	return files, err
}

// Publish gives a staged file its rotated name.
func (d *Dir) Publish(staged string) error { return d.Rename(staged, Published(staged)) }

// CreateLike makes an empty file with the mode and owner of another.
func (d *Dir) CreateLike(name, model string) error {
	var like unix.Stat_t
	if err := unix.Fstatat(d.fd, model, &like, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return &fs.PathError{Op: "stat", Path: d.Path(model), Err: err}
	}
	return d.createEmpty(name, &like)
}

func (d *Dir) createEmpty(name string, like *unix.Stat_t) error {
	return d.change("create empty", name, func() error {
		fd, err := unix.Openat(d.fd, name, unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return asNoRoom(err)
		}
		defer func() { _ = unix.Close(fd) }()
		err = errors.Join(unix.Fchmod(fd, like.Mode&0o777), unix.Fchown(fd, int(like.Uid), int(like.Gid)))
		if err != nil {
			_ = unix.Unlinkat(d.fd, name, 0)
		}
		return err
	})
}

// Exchange swaps the names of two files in one step.
func (d *Dir) Exchange(a, b string) error {
	return d.change("exchange", a, func() error {
		return asNoRoom(unix.Renameat2(d.fd, a, d.fd, b, unix.RENAME_EXCHANGE))
	})
}

// ProveRoom fails with ErrNoRoom unless the filesystem has that much free, and a file can really be made and written here.
func (d *Dir) ProveRoom(want Space) error {
	return d.change("make a test file in", "", func() error {
		var stat unix.Statfs_t
		if err := unix.Fstatfs(d.fd, &stat); err != nil {
			return err
		}
		// The runtime is root, so it may use the reserved blocks too.
		freeBytes := int64(stat.Bfree * uint64(stat.Frsize))
		countsInodes := stat.Files > 0
		if freeBytes < want.Bytes || countsInodes && stat.Ffree < uint64(want.Files) {
			return fmt.Errorf("%w: %d bytes and %d inodes are free", ErrNoRoom, freeBytes, stat.Ffree)
		}
		fd, err := unix.Openat(d.fd, ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
		if errors.Is(err, unix.EOPNOTSUPP) {
			return nil
		} else if err != nil {
			return asNoRoom(err)
		}
		defer func() { _ = unix.Close(fd) }()
		_, err = unix.Write(fd, []byte{0})
		return asNoRoom(err)
	})
}

// Shortfall returns what must be freed before the filesystem has want.
func (d *Dir) Shortfall(want Space) Space {
	var stat unix.Statfs_t
	if unix.Fstatfs(d.fd, &stat) != nil {
		return Space{}
	}
	short := Space{Bytes: max(want.Bytes-int64(stat.Bfree*uint64(stat.Frsize)), 0)}
	if stat.Files > 0 && stat.Ffree < uint64(want.Files) {
		short.Files = want.Files - int(stat.Ffree)
	}
	return short
}

// Space is an amount of a filesystem.
type Space struct {
	Bytes int64
	Files int
}

func asNoRoom(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	return err
}
