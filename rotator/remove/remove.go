// Package remove is the one way in which the rotator deletes lines. It counts them, and keeps the archive's links in step.
package remove

import (
	"k8s.io/utils/keymutex"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/settings"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

// lockStripes is enough that two directories seldom wait for each other.
const lockStripes = 256

// Place is a run's open directory.
type Place struct {
	Dir *logdir.Dir
	// Path is the directory's below podLogsDir, or empty if it is in the archive.
	Path string
	Live string
}

// Remover deletes files.
type Remover struct {
	settings *settings.Current
	report   telemetry.Reporter
	// compressed is held for a directory while one of its compressed files is dropped or changed.
	// A file that was chosen to be dropped must not gain newer lines first.
	compressed keymutex.KeyMutex
}

// New returns a Remover.
func New(settings *settings.Current, report telemetry.Reporter) *Remover {
	return &Remover{settings: settings, report: report, compressed: keymutex.NewHashed(lockStripes)}
}

func (r *Remover) lock(place Place) (unlock func()) {
	key := place.Dir.Path("")
	r.compressed.LockKey(key)
	return func() { _ = r.compressed.UnlockKey(key) } // It never fails.
}

// Drop deletes a rotated file, with its links in the archive. It fails with ErrChanged if the file has grown by a join.
func (r *Remover) Drop(place Place, segment logdir.Segment, reason retention.Reason) error {
	if segment.Plain == nil {
		defer r.lock(place)()
	}
	return r.drop(place, segment, reason)
}

func (r *Remover) drop(place Place, segment logdir.Segment, reason retention.Reason) error {
	if segment.Plain == nil {
		if now, err := place.Dir.Stat(segment.Gzip.Name); err == nil && now.Size != segment.Gzip.Size {
			return logdir.ErrChanged
		}
	}
	bytes, err := place.Dir.Drop(segment)
	r.count(place, segment, reason, bytes)
	store := r.settings.Load().Archive
	container, isLinked := logdir.ParseContainer(place.Path)
	if err != nil || store == nil || !isLinked {
		return err
	}
	return store.UnlinkUpTo(container, place.Live, segment)
}

// Trim deletes the start of a joined file, and reports whether anything went.
func (r *Remover) Trim(place Place, trim retention.Trim) (bool, error) {
	defer r.lock(place)()
	file := *trim.Segment.Gzip
	bytes := trim.Bytes
	if !trim.Before.IsZero() {
		var err error
		if bytes, err = place.Dir.BytesBefore(file, trim.Before); err != nil || bytes == 0 {
			return false, err
		}
	}
	trimmed, err := place.Dir.Trim(file, bytes)
	r.count(place, trim.Segment, trim.Reason, trimmed)
	if err != nil || trimmed > 0 {
		return trimmed > 0, err
	}
	return true, r.drop(place, trim.Segment, trim.Reason) // No member would be left.
}

// Join appends a compressed file to the one before it, and deletes it.
func (r *Remover) Join(place Place, join retention.Join) error {
	defer r.lock(place)()
	return place.Dir.Join(*join.Older.Gzip, *join.Newer.Gzip, func() error { return r.removeJoined(place, join.Newer) })
}

// Mend clears up after a join or a trim that a crash cut short.
func (r *Remover) Mend(place Place) error {
	defer r.lock(place)()
	return place.Dir.Mend(place.Live)
}

func (r *Remover) removeJoined(place Place, segment logdir.Segment) error {
	remove := func() error { return logdir.IgnoreGone(place.Dir.Remove(segment.Gzip.Name)) }
	store := r.settings.Load().Archive
	container, isLinked := logdir.ParseContainer(place.Path)
	if store == nil || !isLinked {
		return remove()
	}
	return store.Unlink(container, place.Live, segment, remove)
}

// count also leaves the mark by which readers learn that lines are gone.
func (r *Remover) count(place Place, segment logdir.Segment, reason retention.Reason, bytes int64) {
	if bytes > 0 {
		place.Dir.MarkDropped(place.Live)
		r.report.Dropped(reason, bytes)
		r.report.Log.Debug("dropped", "file", place.Dir.Path(segment.Stem), "bytes", bytes, "reason", reason)
	}
}
