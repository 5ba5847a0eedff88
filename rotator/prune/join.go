package prune

import (
	"errors"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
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

func (p *Pruner) join(r run, join retention.Join) (bool, error) {
	older, newer := *join.Older.Gzip, *join.Newer.Gzip
	if kubeletCompresses(r.Dir, join.Older) || kubeletCompresses(r.Dir, join.Newer) {
		p.Slow.AddAfter(r.target, readerPoll)
		return false, nil
	}
	whole := &p.notesOf(r.target).whole
	whole.keepOnly(r.Files)
	if !whole.has(older) {
		err := r.Dir.CheckEnd(older)
		if errors.Is(err, logdir.ErrDamaged) {
			p.giveUp(r, join.Older.Stem, err)
			return true, nil
		}
		if err != nil {
			return false, err
		}
	}
	if err := p.checkSpace(r.Dir, newer, newer.Size); err != nil {
		return false, err
	}
	defer p.lock(r.Place)()
	err := r.Dir.Join(older, newer, func() error { return p.removeJoined(r.Place, join.Newer) })
	if err == nil && whole.has(newer) {
		older.Size += newer.Size
		whole.add(older)
	}
	return err == nil, err
}
