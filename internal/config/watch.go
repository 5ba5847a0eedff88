package config

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/sweepd/sweepd/internal/pause"
)

const (
	// settleTime lets an editor finish: half a file is often valid, and its
	// missing keys would fall back on defaults that keep fewer logs.
	settleTime = 200 * time.Millisecond
	// pollInterval covers a node that is out of inotify watches.
	pollInterval = 10 * time.Second
)

// Watch calls changed with the file's settings or their error: once at the
// start, then whenever the content changes or reread fires, until ctx ends.
func (s Source[S]) Watch(ctx context.Context, reread <-chan os.Signal, changed func(S, error)) {
	if s.Path == "" {
		return
	}
	var events <-chan fsnotify.Event
	var overflows <-chan error
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer watcher.Close()
		events, overflows = watcher.Events, watcher.Errors
	}
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()

	// No valid file holds this, so even the first content has to stand still.
	seen := []byte{0}
	startedEmpty := false
	for first, forced := true, true; ; first = false {
		if watcher != nil {
			watchDirectories(watcher, s.Path)
		}
		content, err := s.readSettled(ctx, seen)
		if ctx.Err() != nil {
			return
		}
		empty := len(bytes.TrimSpace(content)) == 0
		startedEmpty = empty && (first || startedEmpty)
		if forced || !bytes.Equal(content, seen) {
			switch {
			case err != nil:
				changed(s.Defaults(), err)
			case empty && !startedEmpty:
				changed(s.Defaults(), s.wholeFileError("the file is now empty: write {} to return to the defaults"))
			default:
				changed(s.Parse(content))
			}
		}
		seen, forced = content, false

		select {
		case <-ctx.Done():
			return
		case <-reread:
			forced = true
		case <-poll.C:
		case <-overflows:
		case <-events:
			// A busy neighbour in the same directory must not keep this loop spinning.
			discard(ctx, events, settleTime)
		}
	}
}

// watchDirectories watches directories, since editors and ConfigMaps replace the file.
func watchDirectories(watcher *fsnotify.Watcher, path string) {
	_ = watcher.Add(filepath.Dir(path)) // Polling covers a failure.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		_ = watcher.Add(filepath.Dir(target))
	}
}

// readSettled returns known content at once, and new content once it stands still.
func (s Source[S]) readSettled(ctx context.Context, known []byte) ([]byte, error) {
	for {
		content, err := s.read()
		if bytes.Equal(content, known) || ctx.Err() != nil {
			return content, err
		}
		known = content
		pause.For(ctx, settleTime)
	}
}

func discard(ctx context.Context, events <-chan fsnotify.Event, period time.Duration) {
	for end := time.After(period); ; {
		select {
		case <-events:
		case <-end:
			return
		case <-ctx.Done():
			return
		}
	}
}
