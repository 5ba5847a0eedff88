package readers

import (
	"encoding/binary"
	"log/slog"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// watchInterval is the least time between two reads of the events.
const watchInterval = 40 * time.Millisecond

// watches is an inotify instance that is read on demand, so that its events do not wake
// the agent unless it waits for one. Each watch fires once. fsnotify does not export opens and reads.
type watches struct {
	log *slog.Logger
	// fd is zero until the kernel has an instance to spare.
	fd        int
	byNumber  map[int32]*watch
	drainedAt time.Time
	warned    bool
}

// watch tells whether anybody has opened or read a live file.
type watch struct {
	// number is zero unless it is set.
	number int32
	events uint32
}

func (w *watch) fired() bool { return w.events != 0 }

// add sets a watch, unless it is set. One that cannot be set counts as an open, which leads to a search.
func (ws *watches) add(w *watch, path string, events uint32) {
	if w.number != 0 {
		return
	}
	number, err := ws.addToInstance(path, events|unix.IN_ONESHOT|unix.IN_DONT_FOLLOW)
	if err == nil {
		w.number, ws.byNumber[int32(number)] = int32(number), w
		return
	}
	if logdir.IgnoreGone(err) == nil {
		return
	}
	w.events |= unix.IN_OPEN
	if !ws.warned {
		ws.warned = true
		ws.log.Warn("cannot watch a log for readers, so searching for them more often; raise fs.inotify.max_user_watches and max_user_instances", "err", err)
	}
}

func (ws *watches) addToInstance(path string, mask uint32) (int, error) {
	if ws.fd == 0 {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if err != nil {
			return 0, err
		}
		ws.fd, ws.byNumber = fd, map[int32]*watch{}
	}
	return unix.InotifyAddWatch(ws.fd, path, mask)
}

// remove also discards what the watch has seen.
func (ws *watches) remove(w *watch) {
	if w.number != 0 {
		_, _ = unix.InotifyRmWatch(ws.fd, uint32(w.number)) // It has fired, or went with its file.
		delete(ws.byNumber, w.number)
	}
	*w = watch{}
}

// drain takes in the events that wait, unless that was done within maxAge. Watches on files give events without names.
func (ws *watches) drain(now time.Time, maxAge time.Duration) {
	if ws.fd == 0 || now.Sub(ws.drainedAt) < maxAge {
		return
	}
	ws.drainedAt = now
	var buffer [64 * unix.SizeofInotifyEvent]byte
	for n := len(buffer); n == len(buffer); {
		n, _ = unix.Read(ws.fd, buffer[:]) // An empty queue is an error.
		for at := 0; at < n; at += unix.SizeofInotifyEvent {
			number := int32(binary.NativeEndian.Uint32(buffer[at:]))
			if w := ws.byNumber[number]; w != nil {
				w.number = 0
				w.events |= binary.NativeEndian.Uint32(buffer[at+4:]) & (unix.IN_OPEN | unix.IN_ACCESS)
				delete(ws.byNumber, number)
			}
		}
	}
}

// awaitEvent returns once an instance has an event, or after that long.
func awaitEvent(fd int, longest time.Duration) {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(longest.Milliseconds())) // A signal only ends it early.
}

func (ws *watches) close() {
	if ws.fd != 0 {
		_ = unix.Close(ws.fd)
		ws.fd = 0
	}
}

func (r *Readers) renewLive(l *log, now time.Time) {
	if live, _ := r.node.Logs.Peek(l.container.File); live != l.live { // An absent file is zero.
		r.noteLive(l, live, now)
	}
}

// noteLive takes in how the live file looks now.
func (r *Readers) noteLive(l *log, live logdir.File, now time.Time) {
	if live.Inode != l.live.Inode {
		// What the watch has seen since the rotation may be the agent's own work on the rotated file.
		r.watches.remove(&l.watch)
		if l.readByStranger {
			l.unreadSince, l.readByStranger = now, false
		}
	}
	if l.live.Size == 0 && live.Size > 0 && !l.hasWritten {
		// No watch was set while the file was empty.
		l.hasWritten, l.openedAt = true, now
	}
	if isNew := live.Inode != l.live.Inode || l.live.Size == 0; isNew && live.Size > 0 && len(l.followers) == 0 && !r.isBlind() {
		l.unwatchedUntil = now
	}
	l.hidden.noteGrowth(live.GrowthSince(l.live) > 0, now)
	l.live = live
	r.noteOpens(l, now)
}

// noteOpens takes in what the watch has seen, and sets it again unless a known reader would only keep it firing.
func (r *Readers) noteOpens(l *log, now time.Time) {
	isBlind, isExplained := r.isBlind(), l.isAttended()
	wasRead := l.watch.events&unix.IN_ACCESS != 0
	if wasRead && isBlind {
		l.hidden.noteRead(now)
	}
	isHopeless := l.hidden.isEstablished() || l.unexplainedLooks >= urgentLooks && now.Sub(l.searchedAt) < time.Second
	if l.watch.fired() && !isExplained && !isHopeless && l.openedAt.IsZero() {
		l.openedAt = now
	}
	if l.watch.fired() {
		l.watch.events, l.firedAt = 0, now
		l.readByStranger = l.readByStranger || wasRead && len(l.followers) == 0
	} else if now.Sub(l.firedAt) > settlingTime {
		l.unexplainedLooks = 0
	}
	r.setWatch(l)
}

func (r *Readers) setWatch(l *log) {
	isBlind, isExplained := r.isBlind(), l.isAttended()
	path := r.node.Logs.Path + "/" + l.container.File
	switch {
	case l.container == r.ignored:
	case l.live.Size == 0:
		// OpenTelemetry opens and closes an empty file five times a second, and no search would catch it.
	case isBlind:
		r.watches.add(&l.watch, path, unix.IN_ACCESS)
	case !isExplained:
		r.watches.add(&l.watch, path, unix.IN_OPEN|unix.IN_ACCESS)
		r.expectOpen(l)
	}
}
