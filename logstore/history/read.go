package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/record"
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

var (
	// ErrIncomplete means that lines were left out. Options.Warn has said which.
	ErrIncomplete = errors.New("some lines could not be shown")
	// errInterrupted means that the context ended early. That is the normal end of following, and no error there.
	errInterrupted = errors.New("interrupted before the last line")
	// errPastUntil means that the rest is too new to be wanted.
	errPastUntil = errors.New("past the end of the window")
)

// Output takes lines. It keeps an error for all later calls.
type Output interface {
	// Add must not wait for a reader if the read has Limits.
	Add(record.Line)
	Flush() error
	// FlushIfDue is called between any two blocks of a file.
	FlushIfDue() error
}

// Options mean what the flags of `kubectl logs` do.
type Options struct {
	Since, Until time.Time
	// Match chooses lines by their text. It may be nil.
	Match func([]byte) bool
	// Tail counts the lines that pass the above. It is negative for all.
	Tail int
	// Without Timestamps, lines may lack their times.
	Timestamps, Follow bool
	Limits             Limits
	// Exited is asked now and then while following, and ends that.
	Exited func(context.Context, Run) bool
	// Warn hears of damaged files, and of those that are pruned during the read.
	Warn func(string)
	// Dropped hears of the runs whose lines from before some time had been dropped already. It may be nil.
	Dropped func(run Run, before time.Time)
	// Gap hears of lines that were dropped between a saved copy and the rest of its run. It may be nil.
	Gap func(string)
	// CaughtUp is called when following first has to wait. It may be nil.
	CaughtUp func()
}

type reader struct {
	Options
	scanner    *scanner
	printer    printer
	incomplete bool
	// hasScanned is true once printing has read a file, and the scanner's last time is that of a printed one.
	hasScanned bool
	// upcoming is the cursor whose next rotated file may be unpacked ahead, if any.
	upcoming *cursor
	// caughtUp acts only the first time.
	caughtUp func()
}

// Read gives the lines of the runs to out, in constant memory. It follows only the last run.
func Read(ctx context.Context, out Output, runs []Run, options Options) error {
	r := &reader{Options: options, scanner: newScanner(), printer: newPrinter(out, options)}
	chunks, release := r.Limits.chunksFor(r.Match != nil)
	r.scanner.unpackers.chunks = chunks
	release = sync.OnceFunc(release)
	defer release()
	defer r.scanner.unpackers.close()
	reportLosses := sync.OnceFunc(r.lossesOf(runs))
	r.caughtUp = sync.OnceFunc(func() {
		r.scanner.unpackers.close()
		release()
		if reportLosses(); r.CaughtUp != nil {
			r.CaughtUp()
		}
	})
	var cursors []*cursor
	for _, run := range runs {
		opened, err := openCursors(run)
		if err != nil {
			return err
		}
		for _, c := range opened {
			defer c.close()
			all := len(c.rotated)
			c.rotated = slices.DeleteFunc(c.rotated, func(p part) bool { return p.Best().Modified.Add(time.Second).Before(r.Since) })
			c.skipsOld = len(c.rotated) < all
		}
		cursors = append(cursors, opened...)
	}
	if r.Tail > 0 && r.Match != nil || r.Tail >= 0 && !r.Until.IsZero() {
		r.countWanted(ctx, cursors)
	} else if r.Tail >= 0 {
		cursors = r.seekTail(ctx, cursors)
	}
	var err error
	for i := 0; i < len(cursors) && err == nil; i++ {
		r.begin(cursors[i])
		err = r.printRun(ctx, cursors[i], r.follows(cursors, i))
	}
	if errors.Is(err, errPastUntil) {
		err = nil
	}
	r.printer.finish()
	reportLosses()
	switch flushErr := r.printer.out.Flush(); {
	case flushErr != nil:
		return flushErr
	case ctx.Err() != nil && err != nil && !r.Follow:
		return errInterrupted
	case ctx.Err() == nil && err != nil:
		return err
	case r.incomplete:
		return ErrIncomplete
	}
	return nil
}

func (r *reader) follows(cursors []*cursor, i int) bool {
	return r.Follow && i == len(cursors)-1 && !cursors[i].Archived
}

// lost reports a gap, across which no line may be joined.
func (r *reader) lost(format string, args ...any) {
	r.printer.gap()
	r.warn(format, args...)
}

func (r *reader) warn(format string, args ...any) {
	_ = r.printer.out.Flush() // The warning belongs after the lines before it.
	r.incomplete = true
	r.Warn(fmt.Sprintf(format, args...))
}

// drain prints a file's records up to its present end. An error of the output ends the whole read.
func (r *reader) drain(ctx context.Context) (fileErr, err error) {
	for fileErr == nil && err == nil {
		err = r.Limits.InTurn(ctx, func() { fileErr = r.scanner.fill() })
		err = cmp.Or(r.printer.out.FlushIfDue(), err, ctx.Err())
		// The margin is for stdout and stderr, which may overtake each other.
		if err == nil && !r.Until.IsZero() && r.scanner.lastAt.After(r.Until.Add(time.Second)) {
			err = errPastUntil
		}
	}
	return fileErr, err
}

// printFile prints a file until wait says, at its present end, that no more will come.
func (r *reader) printFile(ctx context.Context, file *os.File, from, to int64, wait func() (more bool)) (err error) {
	fileErr := r.scanner.start(file, from, to, &r.printer)
	r.hasScanned = true
	r.prepareNext()
	for more := true; fileErr == nil || errors.Is(fileErr, io.EOF) && more && !logdir.IsGzip(file.Name()); {
		if fileErr != nil {
			more = wait() // One more pass follows even so, for what was written just before.
		}
		fileErr, err = r.drain(ctx)
		if r.reportDamage(file); err != nil {
			return err
		}
		if errors.Is(fileErr, errTruncated) {
			r.printer.skip = 0
			r.lost("%s was truncated, so lines may be missing here; look for a logrotate rule with copytruncate", file.Name())
			r.scanner.rewind()
			fileErr = nil
		}
	}
	if to == wholeFile || logdir.IsGzip(file.Name()) {
		r.finishFile(file)
	}
	if !errors.Is(fileErr, io.EOF) {
		r.lost("%s is damaged: %v", file.Name(), fileErr)
	}
	return nil
}

// printLive prints the live file as it was when it was opened.
func (r *reader) printLive(ctx context.Context, c *cursor) error {
	err := r.printFile(ctx, c.live, 0, c.liveFile.Size, func() bool { return false })
	if err == nil && r.endsTorn(c) {
		r.finishFile(c.live)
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

func (r *reader) finishFile(file *os.File) {
	r.scanner.finish()
	r.reportDamage(file)
}

func (r *reader) reportDamage(file *os.File) {
	if r.scanner.damage != (damage{}) {
		r.warn("%s is damaged: %s", file.Name(), r.scanner.damage)
		r.scanner.damage = damage{}
	}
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

func (r *reader) printRun(ctx context.Context, c *cursor, follow bool) error {
	for _, name := range c.skipped {
		r.warn("skipped %s: of the files that logrotate compresses, only gzip can be read", c.dir.Path(name))
	}
	for {
		if follow && len(c.rotated) > 0 {
			c.standIn()
		}
		if err := r.printRotated(ctx, c); err != nil || c.live == nil {
			return err
		}
		if !follow {
			return r.printLive(ctx, c)
		}
		ended := false
		if err := r.printFile(ctx, c.live, 0, wholeFile, r.untilReplaced(ctx, c, &ended)); err != nil {
			return err
		}
		if same, _ := c.isLive(); ended && same {
			return nil
		}
		outrun, err := c.advance()
		if outrun && c.live == nil && len(c.rotated) == 0 {
			r.lost("the logs were removed while the reader was behind, so their last lines may be missing")
		} else if outrun {
			r.lost("pruning outran the reader, so lines may be missing here; raise containerLogMaxFiles, or read faster")
		}
		if err != nil {
			return logdir.IgnoreGone(err)
		}
	}
}

func (r *reader) printRotated(ctx context.Context, c *cursor) error {
	defer c.noteDone(nil, part{})
	r.upcoming = c
	defer func() { r.upcoming = nil }()
	for len(c.rotated) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		file, next, err := c.rotated[0].open(c.dir)
		if err != nil {
			r.passOver(c, err)
			continue
		}
		c.rotated = c.rotated[1:]
		c.noteDone(file, next)
		if err := r.printFile(ctx, file, next.from, next.to, untilClosed(c.dir, file)); err != nil {
			return err
		}
	}
	return nil
}

// prepareNext starts to unpack the next file of a search. Opening it in its turn reports what fails.
func (r *reader) prepareNext() {
	c := r.upcoming
	if r.scanner.unpackers.chunks < manyChunks || c == nil || len(c.rotated) == 0 || c.rotated[0].Plain != nil {
		return
	}
	if file, next, err := c.rotated[0].open(c.dir); err == nil {
		r.scanner.unpackers.prepare(file, next.from, next.to)
	}
}

// passOver goes on after the next file could not be opened, and reports the gap if there is one.
func (r *reader) passOver(c *cursor, cause error) {
	moved := errors.Is(cause, errReplaced) || errors.Is(cause, fs.ErrNotExist)
	if moved && c.relocate() {
		return
	}
	next := c.rotated[0]
	c.rotated = c.rotated[1:]
	r.printer.skip = 0
	if moved {
		r.lost("pruning outran the reader: %s was removed before it could be read", c.dir.Path(next.Stem))
	} else {
		r.lost("%v", cause)
	}
	// A replaced file is now the oldest, and what is left of it is still to be read.
	if errors.Is(cause, errReplaced) {
		c.noteDone(nil, part{})
		c.done, c.first, c.skipsOld = identity{}, identity{}, true
		c.rotated = slices.Insert(c.rotated, 0, next)
	}
}

// untilReplaced waits for more in the live file, until another has its name and it is closed, or the container has ended.
func (r *reader) untilReplaced(ctx context.Context, c *cursor, ended *bool) func() bool {
	var closing func() bool
	var askedAt time.Time
	return func() bool {
		r.caughtUp()
		_ = r.printer.out.Flush()
		_, replaced := c.isLive()
		replaced = replaced && (closing != nil || !c.awaitsReopen(c.live))
		if !replaced && closing == nil && time.Since(askedAt) > exitPoll {
			askedAt = time.Now()
			run, err := c.dir.Run(c.name)
			*ended = logdir.IgnoreGone(err) == nil && len(run.Files()) == 0 || r.Exited(ctx, c.Run)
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
