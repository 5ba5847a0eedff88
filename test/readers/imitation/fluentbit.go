package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// The defaults of Fluent Bit's tail input.
const (
	fluentBitRefreshInterval = time.Minute
	fluentBitRotateWait      = 5 * time.Second
	fluentBitChunkSize       = 32 << 10
)

// fluentBitEngineTime stands for the time that the real one spends on the records that it has read. Without it, the
// imitation would wake for every line that the runtime writes.
const fluentBitEngineTime = time.Millisecond

// fluentBit imitates the tail input:
//   - It knows a file by its inode, reads it to its end, and only then watches it with inotify.
//   - On a rename it looks at the old path once. If nothing new is there, the next scan must find it.
//   - Every Rotate_Wait it closes the files that were renamed at least that long ago, read or not.
//   - It closes a file that has lost its last link, read or not.
//   - It keeps no checkpoints, and reads the files of its first scan from their end.
type fluentBit struct {
	config
	inotify     int
	scan, purge ticker
	files       []*fluentBitFile
	// hasRead is set if there were records since the last sleep.
	hasRead bool
}

type fluentBitFile struct {
	*openLog
	// watch is 0 until the first end of file.
	watch     int
	rotatedAt time.Time
}

func newFluentBit(c config) (*fluentBit, error) {
	inotify, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make an inotify instance: %w", err)
	}
	return &fluentBit{
		config: c, inotify: inotify,
		scan:  ticker{period: fluentBitRefreshInterval},
		purge: ticker{period: fluentBitRotateWait},
	}, nil
}

func (f *fluentBit) step(now time.Time) time.Duration {
	busy := f.handleEvent(now)
	if f.scan.due(now) {
		paths, _ := filepath.Glob(f.links)
		for _, path := range paths {
			f.add(path)
		}
		f.fromHead = true
	}
	if f.purge.due(now) {
		for _, file := range slices.Clone(f.files) {
			waited := !file.rotatedAt.IsZero() && now.Sub(file.rotatedAt) >= fluentBitRotateWait
			if waited || file.stat().Nlink == 0 {
				f.drop(file)
			}
		}
	}
	for _, file := range slices.Clone(f.files) {
		switch {
		case file.watch == 0:
			if busy = true; !f.read(file) {
				f.startWatching(file, now)
			}
		case file.stat().Size > file.offset:
			// What the runtime adds meanwhile has an event of its own.
			before := file.offset
			f.read(file)
			busy = busy || file.offset-before == fluentBitChunkSize
		}
	}
	if busy {
		return 0
	}
	return min(f.scan.next.Sub(now), f.purge.next.Sub(now))
}

// handleEvent takes one event, and reports whether more than a read came of it.
func (f *fluentBit) handleEvent(now time.Time) bool {
	var event [unix.SizeofInotifyEvent]byte
	if n, _ := unix.Read(f.inotify, event[:]); n < len(event) {
		return false
	}
	watch, mask := int(binary.NativeEndian.Uint32(event[0:])), binary.NativeEndian.Uint32(event[4:])
	i := slices.IndexFunc(f.files, func(file *fluentBitFile) bool { return file.watch == watch })
	if i < 0 {
		return true
	}
	file := f.files[i]
	switch {
	case mask&unix.IN_MOVE_SELF != 0 && file.rotatedAt.IsZero():
		f.noteRotation(file, now)
	case mask&unix.IN_ATTRIB != 0 && file.stat().Nlink == 0:
		f.drop(file)
		return true
	}
	f.read(file)
	return mask&unix.IN_MODIFY == 0
}

func (f *fluentBit) read(file *fluentBitFile) bool {
	got := file.read()
	f.hasRead = f.hasRead || got
	return got
}

func (f *fluentBit) add(path string) {
	var stat unix.Stat_t
	known := func(file *fluentBitFile) bool { return file.inode == stat.Ino }
	if unix.Stat(path, &stat) != nil || slices.ContainsFunc(f.files, known) {
		return
	}
	offset := stat.Size
	if f.fromHead {
		offset = 0
	}
	if log, err := f.open(path, offset, fluentBitChunkSize, fluentBitLabels(path)); err == nil {
		f.files = append(f.files, &fluentBitFile{openLog: log})
	}
}

// startWatching needs the file's present name, so it gives up a file that has none.
func (f *fluentBit) startWatching(file *fluentBitFile, now time.Time) {
	name, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", file.Fd()))
	watch, err := unix.InotifyAddWatch(f.inotify, name, unix.IN_MODIFY|unix.IN_MOVE_SELF|unix.IN_ATTRIB)
	if err != nil {
		f.drop(file)
		return
	}
	file.watch = watch
	if target, _ := os.Readlink(file.Name()); filepath.Base(name) != filepath.Base(target) {
		f.noteRotation(file, now)
	}
}

func (f *fluentBit) noteRotation(file *fluentBitFile, now time.Time) {
	file.rotatedAt = now
	f.add(file.Name())
}

func (f *fluentBit) drop(file *fluentBitFile) {
	if file.watch != 0 {
		_, _ = unix.InotifyRmWatch(f.inotify, uint32(file.watch))
	}
	_ = file.Close()
	f.files = slices.DeleteFunc(f.files, func(other *fluentBitFile) bool { return other == file })
}

func (file *fluentBitFile) stat() (stat unix.Stat_t) {
	_ = unix.Fstat(int(file.Fd()), &stat) // It cannot fail on an open file.
	return stat
}

func (f *fluentBit) sleep(idle time.Duration) {
	if f.hasRead {
		f.hasRead = false
		time.Sleep(fluentBitEngineTime)
	}
	timeout := unix.NsecToTimespec(idle.Nanoseconds())
	_, _ = unix.Ppoll([]unix.PollFd{{Fd: int32(f.inotify), Events: unix.POLLIN}}, &timeout, nil)
}

func (f *fluentBit) close() checkpoints {
	for len(f.files) > 0 {
		f.drop(f.files[0])
	}
	_ = unix.Close(f.inotify)
	return checkpoints{}
}
