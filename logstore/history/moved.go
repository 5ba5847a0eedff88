package history

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// maxKeptFiles bounds the descriptors with which one read keeps archived files from expiring under it.
const maxKeptFiles = 32

// keeper says which archived files a read keeps open. They all go at once when
// their run expires, and a search as far back as archive.ttl would often meet that.
type keeper struct {
	since time.Time
	left  int
}

// openCursor lists the run again if a file went before it could be opened.
func (k *keeper) openCursor(run Run) (*cursor, error) {
	const maxTries = 5
	for try := 1; ; try++ {
		c, err := openCursor(run)
		if err != nil || !c.run.Archived {
			return c, err
		}
		if c.keepOpen(*k) || try == maxTries {
			k.left -= len(c.kept)
			return c, nil
		}
		c.close()
	}
}

// keepOpen reports false if a file has moved since it was listed.
func (c *cursor) keepOpen(k keeper) bool {
	for i, segment := range c.Segments {
		if len(c.kept) == k.left || isBeforeWindow(segment, k.since) {
			continue
		}
		p := segment.(part)
		file, _, err := p.open()
		if hasMoved(err) {
			return false
		}
		if err == nil { // Its turn reports any other error.
			p.kept, c.kept = file, append(c.kept, file)
			c.Segments[i] = p
		}
	}
	return true
}

func hasMoved(err error) bool { return errors.Is(err, errReplaced) || errors.Is(err, fs.ErrNotExist) }

// findUnread follows the unread lines, after the next file was found gone or replaced. It reports whether they are all still there.
func (c *cursor) findUnread() bool {
	if c.turnToLinks() {
		return true
	}
	// The kubelet removes the live file first. What it has left so far would pass for the whole run.
	_, err := c.dir.Stat(c.name)
	if errors.Is(err, fs.ErrNotExist) && c.openLinks(func(archive.Run) bool { return true }) {
		return c.relocate(c.links)
	}
	return c.relocate(c.dir)
}

// turnToLinks reads on in the archive if the next file is gone, and still has its link there. It reports whether it does.
func (c *cursor) turnToLinks() bool {
	missing := c.Segments[0].(part)
	if _, err := c.dir.Stat(missing.Best().Name); missing.dir != c.dir || !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	if !c.openLinks(func(run archive.Run) bool { return run.Has(missing.Stem) }) {
		return false
	}
	for i, segment := range c.Segments {
		linked := segment.(part)
		linked.dir = c.links
		c.Segments[i] = linked
	}
	return true
}

// openLinks reports whether the archive has a directory of the run that suits.
func (c *cursor) openLinks(suits func(archive.Run) bool) bool {
	if c.run.Archived {
		return false
	}
	// The directory is renamed once, when the run ends.
	for range 2 {
		archived, _ := c.run.node.Archive.Runs(c.run.Container) // The caller reports the gap.
		for _, run := range slices.Backward(archived) {
			if run.Attempt != c.run.Attempt || run.Kind.IsCopy() || !suits(run) {
				continue
			}
			if c.links != nil {
				return true
			}
			if dir, err := c.run.node.Archive.Root.Open(run.Dir); err == nil {
				c.links = dir
				return true
			}
		}
	}
	return false
}

// relocate reports whether all the unread lines are in dir, as they are if the next file was joined to the one before it.
func (c *cursor) relocate(dir *logdir.Dir) bool {
	run, err := c.list(dir)
	if err != nil {
		return false
	}
	missing := c.Segments[0].(part)
	parts := partsOf(dir, dir.Order(run.Rotated))
	if c.live != nil {
		if before, _, _, found := split(parts, identityOf(c.live)); found {
			parts = before
		}
	}
	if c.doneFile.file != nil {
		c.done = lastIn(c.doneFile)
	}

	switch {
	case c.done != identity{}:
		_, self, after, found := split(parts, c.done)
		if !found || len(after) == 0 || after[0].Stem != self.Stem {
			return false
		}
		parts = after
	case c.first != identity{}:
		_, self, after, found := split(parts, c.first)
		if !found {
			return false
		}
		parts = slices.Insert(after, 0, self)
	case !run.Has(missing.Stem) && !c.startsWithSkipped(parts):
		return false
	}
	c.setUnread(parts)
	return true
}

// startsWithSkipped reports whether a file from before the window is left. The oldest go first, so then no later line is missing.
func (c *cursor) startsWithSkipped(parts []part) bool {
	if len(parts) == 0 || !c.known[parts[0].Stem] {
		return false
	}
	return c.skipsOld && !slices.ContainsFunc(c.Segments, func(unread Segment) bool { return unread.(part).Stem == parts[0].Stem })
}
