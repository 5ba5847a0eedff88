package logdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/cri"
)

// Root is a directory laid out like podLogsDir. It holds no descriptor, so the
// directory may be absent at first, or replaced.
type Root struct {
	Path string
	// Before, if set, is called ahead of each change to the disk, and its error
	// stands for that change's. It is the seam for tests of crashes and faults.
	Before func(step string) error
}

// Relative returns the path below the root of a file that the runtime named.
// Either may be given through a symlink.
func (r Root) Relative(file string) (string, error) {
	below := func(root, file string) (string, bool) {
		relative, err := filepath.Rel(root, file)
		return relative, err == nil && relative != "." && filepath.IsLocal(relative)
	}
	if relative, ok := below(r.Path, file); ok {
		return relative, nil
	}
	root, rootErr := filepath.EvalSymlinks(r.Path)
	dir, dirErr := filepath.EvalSymlinks(filepath.Dir(file))
	if relative, ok := below(root, filepath.Join(dir, filepath.Base(file))); ok && rootErr == nil && dirErr == nil {
		return relative, nil
	}
	return "", fmt.Errorf("the log path %q is not below podLogsDir (%s)", file, r.Path)
}

// Open opens a directory below the root. The caller closes it.
func (r Root) Open(dir string) (*Dir, error) {
	path := filepath.Join(r.Path, dir)
	if fd, err := r.openWithoutSymlinks(dir); err == nil {
		return &Dir{path: path, file: os.NewFile(uintptr(fd), path), fd: fd, before: r.Before}, nil
	}
	// This way also works before Linux 5.6, follows a symlink that stays below the root, and gives the better errors.
	root, err := os.OpenRoot(r.Path)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return &Dir{path: path, file: file, fd: int(file.Fd()), before: r.Before}, nil
}

// openWithoutSymlinks takes three system calls. os.Root takes over a dozen, and one more for each entry that is listed.
func (r Root) openWithoutSymlinks(dir string) (fd int, err error) {
	root, err := unix.Open(r.Path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(root)
	return unix.Openat2(root, dir, &unix.OpenHow{
		Flags: unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}

// Subdirectories returns the sorted names of the real directories in dir. A dir that is gone has none.
func (r Root) Subdirectories(dir string) ([]string, error) {
	opened, err := r.Open(dir)
	if err != nil {
		return nil, IgnoreGone(err)
	}
	defer opened.Close()
	entries, err := opened.file.ReadDir(-1)
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return names, IgnoreGone(err)
}

// Pods lists the pods that have a directory.
func (r Root) Pods() ([]cri.Pod, error) {
	names, err := r.Subdirectories(".")
	var pods []cri.Pod
	for _, name := range names {
		if pod, ok := parsePod(name); ok {
			pods = append(pods, pod)
		}
	}
	return pods, err
}

// Containers lists the containers that have a directory, of the pods that
// match, or of all if match is nil. With an error come those that could be read.
func (r Root) Containers(match func(cri.Pod) bool) ([]Container, error) {
	pods, failures := r.Pods()
	var containers []Container
	for _, pod := range pods {
		if match != nil && !match(pod) {
			continue
		}
		names, err := r.Subdirectories(PodDir(pod))
		failures = errors.Join(failures, err)
		for _, name := range names {
			containers = append(containers, Container{Pod: pod, Name: name})
		}
	}
	return containers, failures
}

// Runs lists the runs in dir. A dir that is gone has none.
func (r Root) Runs(dir string) ([]Run, error) {
	opened, err := r.Open(dir)
	if err != nil {
		return nil, IgnoreGone(err)
	}
	defer opened.Close()
	runs, err := opened.Runs()
	return runs, IgnoreGone(err)
}

// Peek describes a file in one system call, for callers that only look, and often.
func (r Root) Peek(file string) (File, error) {
	return statAt(unix.AT_FDCWD, r.Path+"/"+file)
}

// Modified returns when an entry of a directory was last added, renamed or removed.
func (r Root) Modified(dir string) (time.Time, error) {
	info, err := os.Lstat(r.Path + "/" + dir)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// Space returns the size of the root's filesystem and what is free for ordinary users, as the kubelet counts it.
func (r Root) Space() (total, free int64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(r.Path, &stat); err != nil {
		return 0, 0, &fs.PathError{Op: "statfs", Path: r.Path, Err: err}
	}
	block := uint64(stat.Frsize)
	return int64(stat.Blocks * block), int64(stat.Bavail * block), nil
}

// FreeInodes returns how many more files the root's filesystem can have. limited is false if it makes inodes on demand.
func (r Root) FreeInodes() (free int64, limited bool) {
	var stat unix.Statfs_t
	err := unix.Statfs(r.Path, &stat)
	return int64(stat.Ffree), err == nil && stat.Files > 0
}

// IgnoreGone drops the error of a file that vanished: the kubelet removes files at any time.
func IgnoreGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
