package archive

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// Copy is a part of a run, to be kept apart from it.
type Copy struct {
	Container logdir.Container
	Label     Label
	// Pieces are oldest first, with no gap between them.
	Pieces []logdir.Piece
	// FollowsGap is true if the run had earlier lines.
	FollowsGap bool
	// MaxAge is the pod's own limit, or zero.
	MaxAge time.Duration
}

// Save writes a copy, compressed at that level. After an error there is none; a crash may leave its first files.
func (s *Store) Save(ctx context.Context, c Copy, level int) error {
	name, dir, err := s.beginCopy(c)
	if err != nil {
		return err
	}
	defer dir.Close()
	live := logdir.LiveName(c.Label.Attempt)
	if c.FollowsGap {
		dir.MarkDropped(live)
	}
	for _, piece := range c.Pieces {
		if err = dir.AddCopy(ctx, live, piece, level); err != nil {
			break
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.copying, name)
	if err != nil {
		return errors.Join(err, s.inRoot(func(root *os.Root) error { return root.RemoveAll(name) }))
	}
	return nil
}

// beginCopy makes a new directory, a millisecond later for each that has the name already.
func (s *Store) beginCopy(c Copy) (name string, dir *logdir.Dir, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; ; c.Label.At = c.Label.At.Add(time.Millisecond) {
		name = path.Join(c.Container.Dir(), c.Label.name())
		if _, err := s.Root.Modified(name); err != nil {
			break
		}
	}
	if dir, err = s.makeDir(name); err != nil {
		return "", nil, err
	}
	if err := s.setMaxAge(name, dir, c.MaxAge); err != nil {
		dir.Close()
		return "", nil, err
	}
	s.copying[name] = true
	return name, dir, nil
}

// HoldUntil gives a held copy another end.
func (s *Store) HoldUntil(run Run, until time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	label := run.Label
	label.Until = until
	err := s.inRoot(func(root *os.Root) error { return root.Rename(run.Dir, path.Join(run.Container.Dir(), label.name())) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil // It has just expired.
	}
	return err
}
