package lock

import (
	"context"
	"os"

	"golang.org/x/sys/unix"
)

// awaitChange sleeps until the claim may have been deleted, or ctx ends. It returns false at once if inotify cannot tell.
// A check each second would be most of an idle agent's wake-ups. fsnotify would keep a goroutine and 64 KiB for this one event.
func (c *claim) awaitChange(ctx context.Context) bool {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return false
	}
	events := os.NewFile(uintptr(fd), "inotify")
	defer events.Close()
	// The loss of a name changes the file's count of links. The check covers a deletion before the watch.
	if _, err := unix.InotifyAddWatch(fd, c.file.Name(), unix.IN_ATTRIB|unix.IN_DONT_FOLLOW); err != nil || c.deleted() {
		return false
	}
	defer context.AfterFunc(ctx, func() { _ = events.Close() })()
	_, err = events.Read(make([]byte, unix.SizeofInotifyEvent+unix.NAME_MAX+1))
	return err == nil
}
