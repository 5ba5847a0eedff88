package monitor

import (
	"errors"
	"path"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// containerDepth is how far below podLogsDir the containers' directories are.
const containerDepth = 2

// watches keeps inotify on podLogsDir, on each pod's directory, and on the
// directory of each container that is silent. It belongs to the monitor's goroutine.
type watches struct {
	config Config
	wake   func(*tracker.Container)
	// watcher is nil while the kernel has no instance to spare.
	watcher    *fsnotify.Watcher
	drained    chan struct{}
	overflowed chan struct{}
	// incomplete is true if a directory may lack a watch that it should have.
	incomplete bool
	// failure is why inotify could not be used since the last repair.
	failure error
	warned  bool
}

func newWatches(config Config, wake func(*tracker.Container)) *watches {
	return &watches{config: config, wake: wake, incomplete: true, overflowed: make(chan struct{}, 1)}
}

func (w *watches) events() <-chan fsnotify.Event {
	if w.watcher == nil {
		return nil
	}
	return w.watcher.Events
}

func (w *watches) close() {
	if w.watcher != nil {
		_ = w.watcher.Close()
		<-w.drained
	}
}

// repair sets the watches that are missing, if any may be.
func (w *watches) repair() {
	if !w.incomplete {
		return
	}
	w.incomplete, w.failure = false, nil
	if w.watcher == nil {
		watcher, err := fsnotify.NewWatcher()
		if err != nil {
			w.fallBack(err)
			return
		}
		w.watcher, w.drained = watcher, make(chan struct{})
		// On a goroutine of its own, since fsnotify may report an error while it holds the lock that Add needs.
		go func() {
			defer close(w.drained)
			for range watcher.Errors {
				signal(w.overflowed)
			}
		}()
	}
	w.addTree(".", false)
	if w.warned && w.failure == nil {
		w.warned = false
		w.config.Report.Log.Info("inotify works again")
	}
}

func (w *watches) fallBack(err error) {
	w.incomplete, w.failure = true, err
	if !w.warned {
		w.warned = true
		w.config.Report.WatchFallbacks.Inc()
		w.config.Report.Log.Warn("cannot use inotify, so falling back on timers; raise fs.inotify.max_user_watches and max_user_instances", "err", err)
	}
}

func (w *watches) recoverFromOverflow() {
	w.config.Report.WatchFallbacks.Inc()
	w.config.Report.Log.Warn("inotify lost events, so falling back on timers for every container; raise fs.inotify.max_queued_events")
	w.incomplete = true
	w.repair()
	for _, c := range w.config.Index.All() {
		w.wake(c)
	}
	w.config.Tracker.Resync()
}

// add reports whether dir is now watched.
func (w *watches) add(dir string) bool {
	if w.watcher == nil {
		return false
	}
	err := w.watcher.Add(filepath.Join(w.config.Logs.Path, dir))
	if logdir.IgnoreGone(err) != nil || err != nil && dir == "." {
		w.fallBack(err)
	}
	return err == nil
}

func depth(dir string) int {
	if dir == "." {
		return 0
	}
	return strings.Count(dir, "/") + 1
}

// addTree watches dir and what is below it. If dir is new, files may have got there before the watch.
func (w *watches) addTree(dir string, isNew bool) {
	w.add(dir)
	if depth(dir) < containerDepth {
		children, _ := w.config.Logs.Subdirectories(dir) // What cannot be read cannot be watched, and add has said so.
		for _, child := range children {
			w.addTree(path.Join(dir, child), isNew)
		}
	} else if isNew {
		runs, _ := w.config.Logs.Runs(dir)
		for _, run := range runs {
			w.config.Tracker.FindWriter(dir, run.Name)
		}
	}
}

func (w *watches) handle(event fsnotify.Event) {
	entry, err := filepath.Rel(w.config.Logs.Path, event.Name)
	if err != nil || entry == "." {
		w.incomplete = true // podLogsDir itself was moved or removed.
		return
	}
	if depth(entry) <= containerDepth && event.Has(fsnotify.Create) {
		if _, err := w.config.Logs.Peek(entry); errors.Is(err, logdir.ErrNotRegular) {
			if dir, err := w.config.Logs.Open(entry); err == nil {
				dir.Close()
				w.addTree(entry, true)
			}
		}
	}

	if depth(entry) <= containerDepth && event.Has(fsnotify.Remove|fsnotify.Rename) {
		w.config.PruneArchive(entry)
		// The directory of a container that is on a timer has no watch of its own.
		for _, c := range w.config.Index.In(entry) {
			w.wake(c)
		}
	}
	w.handleFile(event, path.Dir(entry), path.Base(entry))
}

func (w *watches) handleFile(event fsnotify.Event, dir, name string) {
	neighbours, writer := w.config.Index.In(dir), w.config.Index.Writer(dir, name)
	_, isLive := logdir.Attempt(name)
	if isLive && (event.Has(fsnotify.Create) || writer == nil && event.Has(fsnotify.Write)) {
		w.config.Tracker.FindWriter(dir, name)
	}
	switch {
	case event.Has(fsnotify.Write) && (isLive || writer != nil):
		// From here on a timer does better. Whoever shared the watch sets it again.
		_ = w.watcher.Remove(filepath.Dir(event.Name)) // It may be gone already.
		w.incomplete = w.incomplete || depth(dir) < containerDepth
		for _, c := range neighbours {
			w.wake(c)
		}
	case event.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename):
		if writer != nil {
			w.wake(writer)
		}
		if isLive && event.Has(fsnotify.Remove) {
			w.config.PruneArchive(dir)
		}
		for _, c := range neighbours {
			if strings.HasPrefix(name, c.Live) && event.Has(fsnotify.Remove) {
				w.config.PruneAfter(c, pruneInterval) // More removals tend to follow.
			} else if strings.HasPrefix(name, c.Live) {
				w.config.Prune(c)
			}
		}
	}
}
