// Package readers knows who reads each live file, and whether they keep up. It needs no capability and no host
// namespace: inotify tells of opens, closes and reads, and a file lease of descriptors that were open before.
package readers

import (
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// Events on a file that has lost its name would come under the name of its successor.
	dirEvents = unix.IN_OPEN | unix.IN_CLOSE | unix.IN_CREATE | unix.IN_MOVE | unix.IN_EXCL_UNLINK
	// inotify merges equal events that wait unread. With a watch on the file too, two opens are never adjacent.
	separatorEvents = unix.IN_OPEN | unix.IN_CLOSE
	// One event for each read would be costly, so this watch is set again for each check.
	readEvents = unix.IN_ACCESS | unix.IN_ONESHOT

	// Far from a rotation, reads are checked this seldom, and a file that is opened this often loses its watch.
	farReadCheck = time.Second
	manyOpens    = 20
)

// Readers follows the readers of all containers.
type Readers struct {
	logs     logdir.Root
	settings *atomic.Pointer[tracker.Settings]
	log      *slog.Logger
	onUnread func(*tracker.Container)

	mu sync.Mutex
	// opens and reads are nil until the kernel has instances to spare.
	opens, reads *inotify
	polls        int
	warned       bool
	watched      map[*tracker.Container]*watch
	// byDir and byRead find the containers of an event by its watch's number.
	byDir  map[int][]*watch
	byRead map[int]*watch
	// touched has the containers whose live file was opened or closed since Touched was called.
	touched map[*tracker.Container]struct{}
}

// watch is one container's part.
type watch struct {
	container *tracker.Container
	count     openCount
	audience  audience
	// inode is the live file's, and files the count of files when it was first seen.
	inode uint64
	files int
	// fromStart is true if every open of the file with that inode was seen.
	fromStart bool

	// These are the numbers of inotify watches, or zero. nextSeparator is on a file that is about to become the live one.
	dir, separator, nextSeparator, read int
	// resting is true while the directory's watch is removed, to spare its events.
	resting bool
	// wasRead is true if the read watch has fired since the last check, and armedAt when it was last set.
	wasRead bool
	armedAt time.Time

	ownMarks  ownMarks
	uncounted uncountedFile
}

// New returns Readers. onUnread hears of a file that left the live name before a reader came. The caller must call Close.
func New(logs logdir.Root, settings *atomic.Pointer[tracker.Settings], log *slog.Logger, onUnread func(*tracker.Container)) *Readers {
	return &Readers{
		logs: logs, settings: settings, log: log, onUnread: onUnread,
		watched: map[*tracker.Container]*watch{}, byDir: map[int][]*watch{}, byRead: map[int]*watch{},
		touched: map[*tracker.Container]struct{}{},
	}
}

// Close releases the inotify instances.
func (r *Readers) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, instance := range []*inotify{r.opens, r.reads} {
		if instance != nil {
			instance.close()
		}
	}
	r.opens, r.reads = nil, nil
}

// Check is how a live file looks now.
type Check struct {
	File logdir.File
	// Near is true if a rotation may come soon, and Quiet if the checks are about to stop.
	Near, Quiet bool
	Now         time.Time
}

// Observe takes in a check, which must follow Poll. It reports whether the container may go unchecked until it writes.
func (r *Readers) Observe(c *tracker.Container, state tracker.State, check Check) (reading retention.Reading, settled bool) {
	wait := r.settings.Load().ReaderWait
	r.mu.Lock()
	defer r.mu.Unlock()
	if wait == 0 || !r.start() {
		r.forget(c)
		return retention.Reading{}, true
	}
	if !state.MayRun() {
		r.forget(c)
		state.Reading.Lagging = false
		return state.Reading, true // The files that a reader still needs stay plain until its wait is over.
	}
	w := r.watchOf(c, check)
	if check.File.Inode != w.inode {
		r.changeFile(w, state.LastRotation, check, wait)
	} else if w.files != w.count.files {
		w.files = w.count.files
		w.restartCount() // The file was put back, with its readers.
	}
	r.restOrWake(w, check)
	r.checkUncounted(w, check.Now)

	read := w.wasRead || w.read == 0
	w.wasRead = false
	r.armRead(w, check)
	open := w.count.readers()
	w.audience.observe(sample{
		size: check.File.Size, modified: check.File.Modified, open: open, own: r.countOwn(w, open, check), read: read, now: check.Now, wait: wait,
	})

	reading = w.audience.reading(wait, check.Now)
	reading.Unsure = !w.count.fromStart || w.uncounted.pending()
	return reading, w.audience.isSettled() && !w.uncounted.pending()
}

// Holds reports whether a due file should be left to grow, for a reader's sake. It must follow Observe.
func (r *Readers) Holds(c *tracker.Container, due Due, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.watched[c]
	return w != nil && (w.audience.holds(due, r.settings.Load().ReaderWait, now) || w.uncounted.pending())
}

// BeforeSwap hears of the file that is about to become a container's live one, so that no open of it is missed.
func (r *Readers) BeforeSwap(c *tracker.Container, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := r.watched[c]; w != nil && w.dir != 0 && r.opens != nil {
		r.opens.remove(w.nextSeparator)
		w.nextSeparator = r.add(r.opens, c, name, separatorEvents)
	}
}

// Forget releases the watches of a container.
func (r *Readers) Forget(c *tracker.Container) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget(c)
}

func (r *Readers) forget(c *tracker.Container) {
	delete(r.touched, c)
	if w := r.watched[c]; w != nil {
		r.unwatchDir(w)
		r.disarmRead(w)
		delete(r.watched, c)
	}
}

func (r *Readers) watchOf(c *tracker.Container, check Check) *watch {
	w := r.watched[c]
	if w == nil {
		w = &watch{container: c, inode: check.File.Inode, audience: audience{fileSince: check.Now}}
		r.watched[c] = w
		r.watchDir(w)
		if check.File.Size == 0 {
			w.count.writers = 1 // After a crash in mid-rotation, the runtime has yet to open it.
		}
	}
	return w
}

func (r *Readers) changeFile(w *watch, last tracker.Rotation, check Check, wait time.Duration) {
	wasCounted := w.fromStart
	r.poll(check.Now) // The new file may be newer than the last events.
	if w.files == w.count.files {
		w.count.startFile(false, 0)
	}
	exact := w.nextSeparator != 0
	r.opens.remove(w.separator)
	w.separator, w.nextSeparator = w.nextSeparator, 0
	if !exact && w.dir != 0 {
		w.separator = r.add(r.opens, w.container, w.container.Live, separatorEvents)
	}
	r.disarmRead(w)

	gapless := last.Gapless && last.Inode == w.inode
	w.fromStart, w.uncounted = w.count.fromStart, uncountedFile{}
	if !wasCounted && w.audience.readers() == 0 {
		w.uncounted.begin(w.inode, w.audience.beforeLastWrite(), check.Now)
	}
	if w.audience.leave(departure{gapless: gapless, exact: exact, now: check.Now, wait: wait}) {
		r.onUnread(w.container)
	}
	w.inode, w.files, w.ownMarks = check.File.Inode, w.count.files, ownMarks{}
}

// add returns zero if the watch cannot be set.
func (r *Readers) add(instance *inotify, c *tracker.Container, name string, mask uint32) int {
	number, err := instance.add(filepath.Join(r.logs.Path, c.Dir)+"/"+name, mask)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.warn(err)
	}
	return number
}

func (r *Readers) warn(err error) {
	if !r.warned {
		r.warned = true
		r.log.Warn("cannot see a log's readers, so rotation does not wait for them; raise fs.inotify.max_user_watches and max_user_instances", "err", err)
	}
}
