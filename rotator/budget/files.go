package budget

import (
	"errors"
	"slices"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/prune"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// listedRun is a run in podLogsDir, with its rotated files oldest first.
type listedRun struct {
	logdir.Run
	// closed are those that may be dropped.
	closed []logdir.Segment
}

func listRuns(node *tracker.Node, path string) ([]listedRun, error) {
	dir, err := node.Logs.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	runs, err := dir.Runs()
	listed := make([]listedRun, len(runs))
	for i, run := range runs {
		run.Rotated = dir.Order(run.Rotated)
		c := node.Index.Writer(path, run.Name)
		rotating := run.Live == nil || c != nil && c.State().Phase == tracker.Rotating
		listed[i] = listedRun{Run: run, closed: retention.Closed(run, rotating)}
	}
	return listed, err
}

// file is a rotated file that may be dropped.
type file struct {
	logdir.Segment
	root logdir.Root
	// dir is below root.
	dir, live string
	archived  bool
	// takes is what dropping it frees.
	takes logdir.Space
	// spare is how much of it need not go.
	spare int64
}

// listFiles returns a payer's files that may be dropped, in the order in which they go.
func (e *enforcement) listFiles(payer retention.Payer, onlyArchive bool) ([]file, error) {
	container, store := payer.Container, e.settings.Archive
	var own []archive.OwnFile
	var failures error
	if store != nil {
		runs, err := store.Runs(container)
		own, failures = store.OwnFiles(runs), err
	}
	archived := func(kinds ...archive.Kind) (files []file) {
		for _, f := range own {
			if slices.Contains(kinds, f.Run.Kind) {
				files = append(files, file{Segment: f.Segment, root: store.Root, dir: f.Run.Dir, live: f.Run.Name, archived: true, takes: f.Takes})
			}
		}
		return files
	}
	if payer.Held {
		return archived(archive.Held), failures
	}
	var present []file
	if !onlyArchive {
		runs, err := listRuns(e.node, container.Dir())
		failures = errors.Join(failures, logdir.IgnoreGone(err))
		for _, run := range runs {
			for _, segment := range run.closed {
				present = append(present, file{Segment: segment, root: e.node.Logs, dir: container.Dir(), live: run.Name, takes: retention.FileOf(segment).Space})
			}
		}
	}
	return inDropOrder(archived(archive.Ended, archive.Open), present, archived(archive.FloodStart)), failures
}

// drop returns the bytes dropped.
func (f file) drop(pruner *prune.Pruner, reason retention.Reason) (int64, error) {
	dir, err := f.root.Open(f.dir)
	if err != nil {
		return 0, logdir.IgnoreGone(err)
	}
	defer dir.Close()
	place := prune.Place{Dir: dir, Live: f.live}
	if !f.archived {
		place.Path = f.dir
	}
	// Trimming copies the rest, so it takes an eighth more than is needed, and only where that saves much.
	const worthTrimming = 4 << 20
	spare := f.spare - f.Size()/8
	if f.archived || f.Plain != nil || spare < worthTrimming {
		return pruner.Drop(place, f.Segment, reason)
	}
	trimmed, err := pruner.Trim(place, retention.Trim{Segment: f.Segment, Bytes: f.Size() - spare, Reason: reason})
	return trimmed, logdir.IgnoreGone(err)
}

// isOpen reports whether a reader has the file open, so that deleting it would free nothing.
func (f file) isOpen() bool {
	dir, err := f.root.Open(f.dir)
	if err != nil {
		return false
	}
	defer dir.Close()
	holders, err := dir.Holders(f.Best().Name)
	return err == nil && holders == logdir.Readers
}

// inDropOrder puts the starts of floods just before the newest file. They are the oldest, but the flood must not push them out.
func inDropOrder[T retention.File | file](archived, present, floodStarts []T) []T {
	if len(archived)+len(floodStarts) == 0 {
		return present
	}
	ordinary := slices.Concat(archived, present)
	return slices.Insert(ordinary, max(len(ordinary)-1, 0), floodStarts...)
}
