package reopen

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// linkAndReopen rotates on conmon, which renames its new file over the live name. A second name keeps the old
// file, so the live name is never absent. That name is published last, which is the rename that readers wait for.
func (a *attempt) linkAndReopen(ctx context.Context, live logdir.File) error {
	staged, err := a.linkLive()
	if err != nil {
		return logdir.IgnoreGone(err)
	}
	a.begin(live, staged, true)
	err = a.askGuarded(ctx, live)
	if err == nil {
		err = a.awaitReplacement(live)
	}
	if err != nil {
		a.guard() // Even after a refusal, conmon may have the request.
		return err
	}
	a.finishInTime()
	return a.settle()
}

// awaitReplacement is needed because CRI-O answers at the next write to the live name, which may be to the old file.
func (a *attempt) awaitReplacement(old logdir.File) error {
	for start := time.Now(); time.Since(start) < reopenTimeout; time.Sleep(guardPoll) {
		if live, err := a.dir.Stat(a.container.Live); err != nil || live.Inode != old.Inode {
			return logdir.IgnoreGone(err)
		}
	}
	a.memory.unanswered.add(old)
	return fmt.Errorf("%w: it has made no new file", cri.ErrNoAnswer)
}

// replacementWatch finds out how a log writer makes its new file. conmon renames N.log.tmp over the live name, but
// conmon-rs truncates what is there, which a second name would not survive. CRI-O does not tell which a container has.
type replacementWatch struct {
	watcher *fsnotify.Watcher
	scratch string
}

// watchReplacement returns nil if inotify is not to be had.
func watchReplacement(livePath string) *replacementWatch {
	const events = 64
	watcher, err := fsnotify.NewBufferedWatcher(events)
	if err != nil {
		return nil
	}
	w := &replacementWatch{watcher: watcher, scratch: livePath + ".tmp"}
	if err := watcher.Add(filepath.Dir(livePath)); err != nil {
		w.close()
		return nil
	}
	return w
}

// seen reports whether the new file came by a rename. It must follow the reopen.
func (w *replacementWatch) seen() bool {
	if w == nil {
		return false
	}
	for timeout := time.After(retryPoll); ; {
		select {
		case event := <-w.watcher.Events:
			if event.Name == w.scratch && event.Has(fsnotify.Rename) {
				return true
			}
		case <-timeout:
			return false
		}
	}
}

func (w *replacementWatch) close() {
	if w != nil {
		_ = w.watcher.Close()
	}
}
