// Package snapshot copies lines to the archive before a limit drops them: the start of a flood, and what a pod's
// owner asks to be held. It also announces both.
package snapshot

import (
	"context"
	"slices"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// save compresses even if rotated files are left plain, since nothing but sweepd reads a copy.
func save(ctx context.Context, node *tracker.Node, store *archive.Store, saved archive.Copy) error {
	defer node.PruneArchive(saved.Container.Dir())
	return store.Save(ctx, saved, max(node.Settings.Load().CompressionLevel, 1))
}

// runOf is false for a log outside the kubelet's layout, which the archive has no place for.
func runOf(c *tracker.Container) (logdir.RunID, bool) { return logdir.ParseRun(c.File) }

// filesWithLines returns one form of each of a run's files, in order.
func filesWithLines(run logdir.Run) (files []logdir.File) {
	for _, segment := range run.Rotated {
		files = append(files, segment.Best())
	}
	if run.Live != nil {
		files = append(files, *run.Live)
	}
	return slices.DeleteFunc(files, func(file logdir.File) bool { return file.Size == 0 })
}

// pinAll pins all the files or none.
func pinAll(dir *logdir.Dir, files []logdir.File) ([]logdir.Pin, error) {
	var pins []logdir.Pin
	for _, file := range files {
		pin, err := dir.Pin(file)
		if err != nil {
			release(pins)
			return nil, err
		}
		pins = append(pins, pin)
	}
	return pins, nil
}

func release(pins []logdir.Pin) {
	for _, pin := range pins {
		pin.Release()
	}
}
