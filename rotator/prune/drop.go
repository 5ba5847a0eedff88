package prune

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
)

// Place is a run's open directory.
type Place struct {
	Dir *logdir.Dir
	// Path is the directory's below podLogsDir, or empty if it is in the archive.
	Path string
	Live string
}

// dropAll returns the drops that it made, and queues the run again for those that must wait.
func (p *Pruner) dropAll(listed run, drops []retention.Drop) (made []retention.Drop, failure error) {
	pause := retryPause
	if listed.target.Run == nil {
		pause = time.Second // The runtime may write to a removed log for long.
	}
	for _, drop := range drops {
		_, err := p.Drop(listed.Place, drop.Segment, drop.Reason)
		switch {
		case errors.Is(err, logdir.ErrChanged):
			p.Quick.AddAfter(listed.target, pause)
			return made, failure
		case errors.Is(err, logdir.ErrStillWritten):
			p.Quick.AddAfter(listed.target, pause)
		case err != nil:
			failure = cmp.Or(failure, err)
		default:
			made = append(made, drop)
		}
	}
	return made, failure
}

func (p *Pruner) lock(place Place) (unlock func()) {
	key := place.Dir.Path("")
	p.compressed.LockKey(key)
	return func() { _ = p.compressed.UnlockKey(key) } // It never fails.
}

// Drop deletes a rotated file, with its links in the archive, and returns the bytes that went.
// It fails with ErrChanged if the file has grown by a join.
func (p *Pruner) Drop(place Place, segment logdir.Segment, reason retention.Reason) (int64, error) {
	if segment.Plain == nil {
		defer p.lock(place)()
	}
	return p.drop(place, segment, reason)
}

func (p *Pruner) drop(place Place, segment logdir.Segment, reason retention.Reason) (int64, error) {
	if segment.Plain == nil {
		if now, err := place.Dir.Stat(segment.Gzip.Name); err == nil && now.Size != segment.Gzip.Size {
			return 0, logdir.ErrChanged
		}
	}
	p.tellUploader(place, segment, reason, math.MaxInt64)
	bytes, err := place.Dir.Drop(segment)
	p.count(place, segment, reason, bytes)
	store := p.node.Settings.Load().Archive
	container, isLinked := logdir.ParseContainer(place.Path)
	if err != nil || store == nil || !isLinked {
		return bytes, err
	}
	return bytes, store.UnlinkUpTo(container, place.Live, segment)
}

// Trim deletes the start of a joined file, and returns the bytes that went.
func (p *Pruner) Trim(place Place, trim retention.Trim) (int64, error) {
	defer p.lock(place)()
	file := *trim.Segment.Gzip
	bytes := trim.Bytes
	if !trim.Before.IsZero() {
		older, err := place.Dir.BytesBefore(file, trim.Before)
		if err != nil || older == 0 {
			return 0, err
		}
		bytes = min(cmp.Or(bytes, older), older)
	}
	p.tellUploader(place, trim.Segment, trim.Reason, max(bytes, 1))
	trimmed, err := place.Dir.Trim(file, bytes)
	p.count(place, trim.Segment, trim.Reason, trimmed)
	if err != nil || trimmed > 0 {
		return trimmed, err
	}
	return p.drop(place, trim.Segment, trim.Reason) // No member would be left.
}

// tellUploader must come before a file's first bytes go, so that any which the bucket lacks are counted.
func (p *Pruner) tellUploader(place Place, segment logdir.Segment, reason retention.Reason, bytes int64) {
	if id, isPresent := logdir.ParseRun(place.Path + "/" + place.Live); isPresent && reason != retention.MaxAge {
		p.node.Queues.Upload.Dropping(id, place.Dir, segment.Stem, bytes)
	}
}

func (p *Pruner) removeJoined(place Place, segment logdir.Segment) error {
	remove := func() error { return logdir.IgnoreGone(place.Dir.Remove(segment.Gzip.Name)) }
	store := p.node.Settings.Load().Archive
	container, isLinked := logdir.ParseContainer(place.Path)
	if store == nil || !isLinked {
		return remove()
	}
	return store.Unlink(container, place.Live, segment, remove)
}

// count also leaves the mark by which readers learn that lines are gone.
func (p *Pruner) count(place Place, segment logdir.Segment, reason retention.Reason, bytes int64) {
	if bytes > 0 {
		place.Dir.MarkDropped(place.Live)
		p.node.Report.Dropped(reason, bytes)
		p.node.Freed.Add(bytes)
		p.node.Report.Log.Debug("dropped", "file", place.Dir.Path(segment.Stem), "bytes", bytes, "reason", reason)
	}
}
