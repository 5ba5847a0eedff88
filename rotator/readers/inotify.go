package readers

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// inotify is an instance that is read on demand, so that its events never wake the agent.
// fsnotify does not export opens, closes and reads.
type inotify struct {
	fd     int
	buffer []byte
}

type event struct {
	watch int
	mask  uint32
	name  string
}

func newInotify() (*inotify, error) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return &inotify{fd: fd, buffer: make([]byte, 8<<10)}, nil
}

// add returns the watch's number, which is never zero.
func (i *inotify) add(path string, mask uint32) (int, error) {
	watch, err := unix.InotifyAddWatch(i.fd, path, mask|unix.IN_DONT_FOLLOW)
	return max(watch, 0), err
}

func (i *inotify) remove(watch int) {
	if watch != 0 {
		_, _ = unix.InotifyRmWatch(i.fd, uint32(watch)) // It went with its file otherwise.
	}
}

// drain passes on the events that wait.
func (i *inotify) drain(handle func(event)) {
	const longestEvent = unix.SizeofInotifyEvent + unix.NAME_MAX + 1
	for {
		n, _ := unix.Read(i.fd, i.buffer) // An empty queue is an error.
		for rest := i.buffer[:max(n, 0)]; len(rest) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			handle(event{
				watch: int(int32(binary.NativeEndian.Uint32(rest))),
				mask:  binary.NativeEndian.Uint32(rest[4:]),
				name:  unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end]),
			})
			rest = rest[end:]
		}
		if n <= len(i.buffer)-longestEvent {
			return
		}
	}
}

func (i *inotify) close() { _ = unix.Close(i.fd) }
