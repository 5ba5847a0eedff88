package readers

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/rotator/tracker"
)

// start reports whether both inotify instances exist.
func (r *Readers) start() bool {
	for _, instance := range []**inotify{&r.opens, &r.reads} {
		if *instance != nil {
			continue
		}
		var err error
		if *instance, err = newInotify(); err != nil {
			r.warn(err)
			return false
		}
	}
	return true
}

// Poll takes in the events that wait.
func (r *Readers) Poll(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.poll(now)
}

// Touched returns the containers whose live file was opened or closed since the last call.
func (r *Readers) Touched() []*tracker.Container {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer clear(r.touched)
	return slices.Collect(maps.Keys(r.touched))
}

func (r *Readers) poll(now time.Time) {
	if len(r.watched) == 0 {
		return
	}
	// Reads come first, so that the open before each is always known.
	r.polls++
	var read []*watch
	r.reads.drain(func(e event) {
		if w := r.byRead[e.watch]; w != nil {
			delete(r.byRead, e.watch)
			w.read, w.wasRead = 0, e.mask&unix.IN_ACCESS != 0
			read = append(read, w)
		}
	})
	r.opens.drain(func(e event) {
		if e.mask&unix.IN_Q_OVERFLOW != 0 {
			for _, w := range r.watched {
				w.restartCount()
			}
		}
		for _, w := range r.byDir[e.watch] {
			w.count.handle(e, w.container.Live, r.polls, now)
			if e.name == w.container.Live {
				r.touched[w.container] = struct{}{}
			}
		}
	})
	for _, w := range read {
		// Until the next check, the watch is on the file that was rotated, which the agent itself reads.
		if w.wasRead && w.files == w.count.files {
			w.count.noteRead(r.polls)
		}
	}
}

func (w *watch) restartCount() {
	w.count.restart()
	w.fromStart = false
}

func (r *Readers) watchDir(w *watch) {
	w.restartCount()
	w.dir = r.add(r.opens, w.container, ".", dirEvents)
	if w.dir != 0 {
		r.byDir[w.dir] = append(r.byDir[w.dir], w)
		w.separator = r.add(r.opens, w.container, w.container.Live, separatorEvents)
	}
}

func (r *Readers) unwatchDir(w *watch) {
	// The runs of a container share a directory, and so its watch.
	r.byDir[w.dir] = slices.DeleteFunc(r.byDir[w.dir], func(other *watch) bool { return other == w })
	if len(r.byDir[w.dir]) == 0 {
		delete(r.byDir, w.dir)
		r.opens.remove(w.dir)
	}
	r.opens.remove(w.separator)
	r.opens.remove(w.nextSeparator)
	w.dir, w.separator, w.nextSeparator = 0, 0, 0
}

// restOrWake spares the agent the events of a reader that opens the file five times a second, until they matter.
func (r *Readers) restOrWake(w *watch, check Check) {
	switch {
	case w.resting && check.Near:
		w.resting = false
		r.watchDir(w)
	case !w.resting && !check.Near && w.count.opens >= manyOpens && w.audience.isSettled():
		w.resting = true
		w.restartCount()
		r.unwatchDir(w)
	}
}

func (r *Readers) armRead(w *watch, check Check) {
	if w.read != 0 || !check.Near && !check.Quiet && check.Now.Sub(w.armedAt) < farReadCheck {
		return
	}
	w.armedAt = check.Now
	if w.read = r.add(r.reads, w.container, w.container.Live, readEvents); w.read != 0 {
		r.byRead[w.read] = w
	}
}

func (r *Readers) disarmRead(w *watch) {
	r.reads.remove(w.read)
	delete(r.byRead, w.read)
	w.read, w.wasRead, w.armedAt = 0, false, time.Time{}
}
