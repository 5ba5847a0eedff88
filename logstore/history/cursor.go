package history

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	// reopenWait is how long to wait for a live file that is absent in mid-rotation.
	reopenWait = 200 * time.Millisecond
	// maxUnseen is too short for a file to be made, filled and removed without a trace.
	maxUnseen = time.Second
)

// cursor is a place in a run's files that holds while they are renamed, compressed and pruned.
type cursor struct {
	// Stretch has the rotated files before live. Each of its segments is a part.
	Stretch
	run  Run
	dir  *logdir.Dir
	name string
	// links is the run's directory in the archive, once the kubelet has removed a file that was yet to be read.
	links *logdir.Dir
	// liveName is name, or in the archive that of the link to the live file. The archiver renames that link when the run ends.
	liveName string

	// done identifies the last lines that were read. It is zero if there were none, or doneFile is to tell.
	done identity
	// doneFile is the last rotated file that was read, if any. Only a move of the files makes it worth a look.
	doneFile Content
	// first identifies the lines to start with, if older ones are left out for a count of lines.
	first identity
	// skipsOld is true if older files are left out.
	skipsOld bool
	// live is held open, so it stays the same file whatever becomes of its name. It may be nil.
	live *os.File
	// liveFile is how it looked when it was opened, and liveAt when it last had the live name.
	liveFile logdir.File
	liveAt   time.Time
	// unseen is how long after liveAt it was first found without that name.
	unseen time.Duration
	// known has the stems of the last listing.
	known map[string]bool
	// skipped names the run's files that are in a format which cannot be read.
	skipped []string
	// kept are the files of an archived run that are kept open.
	kept []*os.File
}

func openCursor(run Run) (*cursor, error) {
	run, dir, err := run.open()
	if err != nil {
		return nil, err
	}
	c := &cursor{run: run, dir: dir, name: run.LiveName(), liveName: run.LiveName()}
	c.Stretch = Stretch{Attempt: run.Attempt, cursor: c}
	if _, err := dir.Stat(logdir.LastName(c.name)); err == nil && run.Archived {
		c.liveName = logdir.LastName(c.name)
	}
	if _, err := c.advance(); err != nil {
		c.close()
		return nil, err
	}
	// Only here, since logrotate renames its files, and they would seem new to a follower.
	others, skipped, err := logrotateFiles(dir, c.name)
	if err != nil {
		c.close()
		return nil, err
	}
	if c.skipped = skipped; len(others) > 0 {
		for _, rotated := range c.Segments {
			others = append(others, rotated.(part).Segment)
		}
		c.setUnread(partsOf(dir, dir.Order(others)))
	}
	return c, nil
}

func (c *cursor) close() {
	c.closeLive()
	c.noteDone(Content{})
	for _, file := range c.kept {
		_ = file.Close() // It was only read.
	}
	c.dir.Close()
	if c.links != nil {
		c.links.Close()
	}
}

// noteDone takes over a file that has been read.
func (c *cursor) noteDone(content Content) {
	c.doneFile.close()
	c.doneFile = content
}

func (c *cursor) setUnread(parts []part) {
	c.Segments = make([]Segment, len(parts))
	for i, p := range parts {
		c.Segments[i] = p
	}
}

// forgetPlace makes the next relocation start at the oldest file.
func (c *cursor) forgetPlace() {
	c.noteDone(Content{})
	c.done, c.first, c.skipsOld = identity{}, identity{}, true
}

// liveContent is the live file as it was when it was opened. The cursor closes it.
func (c *cursor) liveContent() Content { return contentOf(c.live, 0, c.liveFile.Size) }

// start returns the time of the first line that the cursor has yet to read, or zero.
func (c *cursor) start() time.Time {
	for _, rotated := range c.Segments {
		if file := rotated.(part).Best(); file.Size > 0 {
			return c.dir.Start(file)
		}
	}
	if c.live != nil {
		return logdir.StartOf(c.live)
	}
	return time.Time{}
}

func (c *cursor) closeLive() {
	if c.live != nil {
		_ = c.live.Close()
		c.live = nil
	}
}

// isLive reports whether the open file still has the live name, and whether another file has.
func (c *cursor) isLive() (same, replaced bool) {
	now, err := c.dir.Stat(c.liveName)
	if same = err == nil && c.live != nil && now.Inode == c.liveFile.Inode; same {
		c.liveAt, c.unseen = time.Now(), 0
	} else if c.unseen == 0 {
		c.unseen = time.Since(c.liveAt)
	}
	return same, err == nil && !same
}

// awaitsReopen reports whether N.log is only the agent's empty placeholder, and the runtime still writes to file.
func (c *cursor) awaitsReopen(file *os.File) bool {
	live, err := c.dir.Stat(c.name)
	if err != nil || live.Size > 0 {
		return false
	}
	holders, _ := c.dir.HoldersOf(file, settled)
	return holders == logdir.Writers
}

// advance moves on to the files that came after the live one, which has been
// read to its end. It reports whether some of those may have been pruned.
func (c *cursor) advance() (outrun bool, err error) {
	previous, lagged := c.live, c.unseen > maxUnseen
	if previous != nil {
		defer previous.Close()
		// An empty file was a placeholder, and the place is still at the end of the file before it.
		if now, err := logdir.Describe(previous); err != nil || now.Size > 0 || c.done == (identity{}) {
			c.done = identityOf(previous)
		}
		c.noteDone(Content{})
	}
	c.live, c.Segments = nil, nil
	run, err := c.snapshot()
	if err != nil {
		return lagged, err
	}
	if previous != nil && c.live != nil && c.liveFile.Inode == c.done.inode {
		c.closeLive() // The container has exited, and its last file was put back.
		return false, nil
	}
	knownBefore := c.known
	c.known = make(map[string]bool, len(run.Rotated))
	run.Rotated = slices.DeleteFunc(run.Rotated, func(s logdir.Segment) bool {
		return c.live != nil && s.Best().Inode == c.liveFile.Inode // A rotation that was taken back.
	})
	for _, segment := range run.Rotated {
		c.known[segment.Stem] = true
	}
	parts := partsOf(c.dir, c.dir.Order(run.Rotated))
	if previous == nil {
		c.setUnread(parts)
		return false, nil
	}

	// The oldest go first, so nothing is missing as long as the previous file is there.
	if _, _, after, found := split(parts, c.done); found {
		c.setUnread(after)
		return false, nil
	}
	// A file that ages out goes at once, with nothing after it.
	c.setUnread(slices.DeleteFunc(parts, func(p part) bool { return knownBefore[p.Stem] }))
	return len(c.Segments) > 0 || lagged, nil
}

// list reads the run again until no name has changed meanwhile, since a file's size means nothing in mid-join.
func (c *cursor) list(dir *logdir.Dir) (logdir.Run, error) {
	const maxTries = 20
	for try := 1; ; try++ {
		before, _ := dir.Names() // Run reports the error.
		run, err := dir.Run(c.name)
		after, _ := dir.Names()
		if err != nil || try == maxTries || slices.Equal(before, after) {
			return run, err
		}
	}
}

// snapshot opens the live file and lists the files before it, with no rotation in between.
func (c *cursor) snapshot() (logdir.Run, error) {
	for deadline := time.Now().Add(reopenWait); ; c.closeLive() {
		live, err := c.dir.Open(c.liveName)
		if err == nil {
			c.live = live
			c.liveFile, err = logdir.Describe(live)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return logdir.Run{}, err
		}
		run, err := c.list(c.dir)
		same, replaced := c.isLive()
		if err != nil || same || c.live == nil && !replaced && (c.run.Archived || time.Now().After(deadline)) {
			return run, err
		}
		time.Sleep(time.Millisecond)
	}
}

// standIn takes the last rotated file for the live one, which it is until the runtime has reopened.
func (c *cursor) standIn() {
	last := c.Segments[len(c.Segments)-1].(part)
	if last.Plain == nil || c.live != nil && c.liveFile.Size > 0 {
		return
	}
	file, err := c.dir.Open(last.Stem)
	if err != nil {
		return
	}
	if c.live != nil && !c.awaitsReopen(file) {
		_ = file.Close()
		return
	}
	c.closeLive()
	c.live, c.liveFile, c.liveAt, c.unseen = file, last.Best(), time.Now(), 0
	c.Segments = c.Segments[:len(c.Segments)-1]
	delete(c.known, last.Stem)
}
