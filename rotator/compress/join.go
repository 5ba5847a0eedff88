package compress

import (
	"errors"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/remove"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// rememberedFiles is more than are ever waiting to be joined.
const rememberedFiles = 8

// wholeFiles are compressed files that are known to end with a whole member. Checking costs a quarter of compressing.
type wholeFiles []logdir.File

func (w *wholeFiles) add(file logdir.File) {
	*w = append(*w, file)
	*w = slices.Delete(*w, 0, max(len(*w)-rememberedFiles, 0))
}

func (w *wholeFiles) has(file logdir.File) bool {
	return slices.ContainsFunc(*w, func(known logdir.File) bool { return known.Name == file.Name && known.Size == file.Size })
}

func (w *wholeFiles) keepOnly(run logdir.Run) {
	*w = slices.DeleteFunc(*w, func(known logdir.File) bool {
		file, exists := run.File(known.Name)
		return !exists || file.Size != known.Size
	})
}

// kubeletCompresses reports whether the kubelet is writing its own copy of a file, which it will rename over this one.
func kubeletCompresses(dir *logdir.Dir, segment logdir.Segment) bool {
	scratch, err := dir.Stat(segment.Stem + ".tmp")
	return err == nil && time.Since(scratch.Modified).Abs() < time.Minute
}

func (w *Workers) join(c *tracker.Container, place remove.Place, join retention.Join) (bool, error) {
	older, newer := *join.Older.Gzip, *join.Newer.Gzip
	if kubeletCompresses(place.Dir, join.Older) || kubeletCompresses(place.Dir, join.Newer) {
		w.AddAfter(c, readerPoll)
		return false, nil
	}
	whole := w.whole.Of(c)
	if !whole.has(older) {
		err := place.Dir.CheckEnd(older)
		if errors.Is(err, logdir.ErrDamaged) {
			w.giveUp(c, join.Older.Stem, err)
			return true, nil
		}
		if err != nil {
			return false, err
		}
	}
	if err := w.config.Compressor.checkSpace(place.Dir, newer, newer.Size); err != nil {
		return false, err
	}
	err := w.config.Remover.Join(place, join)
	if err == nil && whole.has(newer) {
		older.Size += newer.Size
		whole.add(older)
	}
	return err == nil, err
}
