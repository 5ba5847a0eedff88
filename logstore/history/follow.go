package history

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	followPoll = 20 * time.Millisecond
	closePoll  = 2 * time.Millisecond
	// closeWait bounds the wait for the runtime to finish a file that has a successor.
	closeWait = 5 * time.Second
	// settled stands in for leases where there are none.
	settled  = 300 * time.Millisecond
	exitPoll = time.Second
)

// printRun prints a run's own directory: the rotated files, the live one, and with follow those that come after it.
func (r *reader) printRun(ctx context.Context, c *cursor, follow bool) error {
	for _, name := range c.skipped {
		r.out.Warn(fmt.Sprintf("skipped %s: of the files that logrotate compresses, only gzip can be read", c.dir.Path(name)))
	}
	for {
		if follow && len(c.Segments) > 0 {
			c.standIn()
		}
		err := r.printSegments(ctx, &c.Stretch)
		c.noteDone(Content{})
		if err != nil || c.live == nil {
			return err
		}
		if !follow {
			return r.printLive(ctx, c)
		}
		ended := false
		growing := contentOf(c.live, 0, wholeFile)
		r.scanner.start(growing, &r.joiner)
		if err := r.printContent(ctx, growing, r.untilReplaced(ctx, c, &ended), true); err != nil {
			return err
		}
		if same, _ := c.isLive(); ended && same {
			return nil
		}
		outrun, err := c.advance()
		if outrun && c.live == nil && len(c.Segments) == 0 {
			r.lost("the logs were removed while the reader was behind, so their last lines may be missing")
		} else if outrun {
			r.lost("pruning outran the reader, so lines may be missing here; raise containerLogMaxFiles, or read faster")
		}
		if err != nil {
			return logdir.IgnoreGone(err)
		}
	}
}

// printLive prints the live file as it was when it was opened.
func (r *reader) printLive(ctx context.Context, c *cursor) error {
	content := c.liveContent()
	r.scanner.start(content, &r.joiner)
	err := r.printContent(ctx, content, nil, false)
	if err == nil && r.endsTorn(c) {
		r.finish(content)
	}
	return err
}

// endsTorn reports whether the live file, which was just scanned, ends in a part of a record that nobody will complete.
func (r *reader) endsTorn(c *cursor) bool {
	if r.scanner.held == 0 {
		return false
	}
	holders, _ := c.dir.HoldersOf(c.live, settled)
	now, err := logdir.Describe(c.live)
	return holders != logdir.Writers && err == nil && now.Size == c.liveFile.Size
}

// untilClosed waits for the runtime, which goes on writing a file for a moment after its rotation.
func untilClosed(dir *logdir.Dir, file *os.File) func() bool {
	deadline := time.Now().Add(closeWait)
	return func() bool {
		if holders, _ := dir.HoldersOf(file, settled); holders != logdir.Writers || time.Now().After(deadline) {
			return false
		}
		time.Sleep(closePoll)
		return true
	}
}

// untilReplaced waits for more in the live file, until another has its name and it is closed, or the container has ended.
func (r *reader) untilReplaced(ctx context.Context, c *cursor, ended *bool) func() bool {
	var closing func() bool
	var askedAt time.Time
	return func() bool {
		r.caughtUp()
		_ = r.out.Flush()
		_, replaced := c.isLive()
		replaced = replaced && (closing != nil || !c.awaitsReopen(c.live))
		if !replaced && closing == nil && r.EndsBefore(r.scanner.lastAt) {
			*ended = true // The rest of a line from the window may never come.
			return false
		}
		if !replaced && closing == nil && time.Since(askedAt) > exitPoll {
			askedAt = time.Now()
			run, err := c.dir.Run(c.name)
			*ended = logdir.IgnoreGone(err) == nil && len(run.Files()) == 0 || r.Exited(ctx, c.run)
		}
		if closing == nil && (replaced || *ended) {
			closing = untilClosed(c.dir, c.live)
		}
		if closing != nil {
			return closing()
		}
		time.Sleep(followPoll)
		return true
	}
}
