package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// settledAfter is longer than the kubelet takes to delete a directory.
const settledAfter = 2 * time.Second

var (
	// ErrUnsettled means that the run's files are changing, so Link must be called again shortly.
	ErrUnsettled = errors.New("the run's files are changing")
	// errOtherRun means that the links are to an earlier run of the same name, as when a static pod is made again.
	errOtherRun = errors.New("the links belong to an earlier run")
)

// Source is a run in podLogsDir.
type Source struct {
	Container logdir.Container
	Dir       *logdir.Dir
	Live      string
	// CreatedAt is when the runtime made the run's container, or zero if that is not known.
	CreatedAt time.Time
	// MaxAge is the pod's own limit, or zero. It is nil if that is not known, and what is recorded then stays.
	MaxAge *time.Duration
}

// Link brings the archive's links to a run up to date. A file that is missing from the source
// keeps its link, since the kubelet may be deleting the pod's files right now.
func (s *Store) Link(source Source) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	run, err := source.Dir.Run(source.Live)
	if err != nil || len(run.Files()) == 0 {
		return err
	}
	dir := openDir(source.Container, source.Live)
	err = s.link(dir, source, run)
	if errors.Is(err, errOtherRun) {
		if err = s.end(dir, time.Now()); err == nil {
			err = s.link(dir, source, run)
		}
	}
	if errors.Is(err, syscall.EXDEV) {
		return fmt.Errorf("archive.dir must be under the same mount as podLogsDir: %w", err)
	}
	return err
}

func (s *Store) link(dir string, source Source, run logdir.Run) error {
	links, err := s.makeDir(dir)
	if err != nil {
		return err
	}
	defer links.Close()
	if source.MaxAge != nil {
		if err := s.setMaxAge(dir, links, *source.MaxAge); err != nil {
			return err
		}
	}
	if source.Dir.HasDropped(run.Name) {
		links.MarkDropped(run.Name)
	}
	// Earlier releases gave the link the live file's own name.
	if err := links.Rename(run.Name, liveLink(run.Name)); errors.Is(err, fs.ErrExist) {
		err = links.Remove(liveLink(run.Name))
		return errors.Join(err, ErrUnsettled)
	} else if logdir.IgnoreGone(err) != nil {
		return err
	}
	linked, err := readLinks(links, run.Name)
	if err != nil {
		return err
	}

	outdated, err := outdatedLinks(source, run, links, linked)
	if err != nil {
		return err
	}
	for _, file := range (logdir.Run{Rotated: run.Rotated}).Files() {
		if logdir.IsStaged(file.Name) {
			return ErrUnsettled // The link to the live file holds its lines until it has its name.
		}
		if err := addLink(source.Dir, file, links, linked); errors.Is(err, fs.ErrNotExist) {
			return ErrUnsettled
		} else if err != nil {
			return err
		}
	}
	for _, name := range outdated {
		if err := logdir.IgnoreGone(links.Remove(name)); err != nil {
			return err
		}
	}
	if run.Live == nil {
		return nil
	}
	if err := links.Link(source.Dir, run.Name, liveLink(run.Name)); !errors.Is(err, fs.ErrExist) {
		return logdir.IgnoreGone(err)
	}
	return nil
}

func (s *Store) makeDir(dir string) (*logdir.Dir, error) {
	if opened, err := s.Root.Open(dir); err == nil {
		return opened, nil
	}
	if err := s.inRoot(func(root *os.Root) error { return root.MkdirAll(dir, dirMode) }); err != nil {
		return nil, err
	}
	return s.Root.Open(dir)
}

// setMaxAge records a pod's own age limit in place of an earlier one, or with zero that it has none.
func (s *Store) setMaxAge(name string, dir *logdir.Dir, maxAge time.Duration) error {
	entries, err := dir.Names()
	for _, entry := range entries {
		if strings.HasPrefix(entry, maxAgePrefix) && entry != maxAgeName(maxAge) {
			err = errors.Join(err, dir.Remove(entry))
		}
	}
	if err != nil || maxAge == 0 || slices.Contains(entries, maxAgeName(maxAge)) {
		return err
	}
	return s.inRoot(func(root *os.Root) error { return root.WriteFile(path.Join(name, maxAgeName(maxAge)), nil, 0o600) })
}

// addLink links a rotated file. A compressed one that was trimmed replaces the link to its longer original.
func addLink(source *logdir.Dir, file logdir.File, links *logdir.Dir, linked logdir.Run) error {
	old, isLinked := linked.File(file.Name)
	if isLinked && (old.Inode == file.Inode || !logdir.IsGzip(file.Name)) {
		return nil
	}
	if isLinked {
		if err := links.Remove(old.Name); err != nil {
			return err
		}
	}
	if err := links.Link(source, file.Name, file.Name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// outdatedLinks returns the links whose lines other links will hold, and those that a gap has cut off from the rest.
func outdatedLinks(source Source, run logdir.Run, links *logdir.Dir, linked logdir.Run) ([]string, error) {
	var outdated []string
	for _, segment := range linked.Rotated {
		if segment.Plain == nil {
			continue
		}
		_, isPlain := run.File(segment.Stem)
		compressed := !isPlain && run.Has(segment.Stem)
		putBack := run.Live != nil && run.Live.Inode == segment.Plain.Inode
		// One that was put back may have been rotated again since, under another name.
		renamed := !run.Has(segment.Stem) && segment.Plain.Size > 0 && rotatedInto(run, source.Dir, links, *segment.Plain)
		if compressed || putBack || renamed {
			outdated = append(outdated, segment.Stem)
		}
	}

	old := linked.Live
	switch {
	case old == nil || run.Live != nil && run.Live.Inode == old.Inode:
		return outdated, nil
	case rotatedInto(run, source.Dir, links, *old):
		return append(outdated, old.Name), nil
	case run.Live == nil || old.Shared:
		return outdated, nil
	case old.Size == 0 && len(linked.Rotated) == 0:
		return append(outdated, old.Name), nil
	case source.CreatedAt.IsZero() || old.Modified.Before(source.CreatedAt):
		return nil, errOtherRun
	case !isSettled(source):
		return nil, ErrUnsettled
	}
	// The kubelet rotated and pruned this same run while no agent ran, so a gap follows what only the archive has.
	for _, file := range linked.Files() {
		if !file.Shared {
			outdated = append(outdated, file.Name)
		}
	}
	return outdated, nil
}

// isSettled reports whether the kubelet cannot be in the middle of deleting the source.
func isSettled(source Source) bool {
	if holders, err := source.Dir.Holders(source.Live); err == nil && holders == logdir.Writers {
		return true
	}
	modified, err := source.Dir.Modified()
	return err == nil && time.Since(modified).Abs() > settledAfter
}

// rotatedInto reports whether what was the live file is now among the run's rotated files.
func rotatedInto(run logdir.Run, source, links *logdir.Dir, old logdir.File) bool {
	if hasInode(run.Rotated, old.Inode) {
		return true
	}
	if old.Size == 0 {
		// It was the placeholder of a rotation that was taken back, unless no live file has replaced it.
		return run.Live != nil && len(run.Rotated) > 0
	}
	start := links.Start(old)
	for _, segment := range slices.Backward(run.Rotated) {
		if segment.Plain == nil && source.Start(*segment.Gzip).Equal(start) {
			return true
		}
	}
	return false
}

// Unlink removes the links to a rotated file that was joined to another, and then calls remove
// for the file itself. Link cannot come between the two.
func (s *Store) Unlink(container logdir.Container, live string, segment logdir.Segment, remove func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.unlink(container, live, segment, false); err != nil {
		return err
	}
	return remove()
}

// UnlinkUpTo removes the links to a rotated file that a limit has dropped. Older files
// that only the archive still has go too, since a gap would follow them.
func (s *Store) UnlinkUpTo(container logdir.Container, live string, segment logdir.Segment) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unlink(container, live, segment, true)
}

// UnlinkAll removes the links to all the files that a run has in podLogsDir.
func (s *Store) UnlinkAll(container logdir.Container, live string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	links, err := s.Root.Open(openDir(container, live))
	if err != nil {
		return logdir.IgnoreGone(err)
	}
	defer links.Close()
	linked, failures := links.Run(live)
	for _, file := range linked.Files() {
		if file.Shared {
			failures = errors.Join(failures, logdir.IgnoreGone(links.Remove(file.Name)))
		}
	}
	return failures
}

func (s *Store) unlink(container logdir.Container, live string, segment logdir.Segment, older bool) error {
	links, err := s.Root.Open(openDir(container, live))
	if err != nil {
		return logdir.IgnoreGone(err)
	}
	defer links.Close()
	old, err := links.Stat(liveLink(live))
	if err == nil && segment.Plain != nil && old.Inode == segment.Plain.Inode {
		if err := links.Remove(old.Name); err != nil {
			return err
		}
	}
	stems := []string{segment.Stem}
	if older {
		links.MarkDropped(live)
		linked, err := readLinks(links, live)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(linked.Rotated, func(s logdir.Segment) bool { return s.Stem == segment.Stem })
		for _, before := range linked.Rotated[:max(at, 0)] {
			if !before.Best().Shared {
				stems = append(stems, before.Stem)
			}
		}
	}
	for _, stem := range stems {
		// With no plain form named, Drop does not check for writers. Whoever dropped the file has.
		if _, err := links.Drop(logdir.Segment{Stem: stem}); err != nil {
			return err
		}
	}
	return nil
}
