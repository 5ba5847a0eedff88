package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/index"
	"github.com/sweepd/sweepd/logstore/record"
)

// errPastUntil means that the rest is too new to be wanted.
var errPastUntil = errors.New("past the end of the window")

// Output takes lines, and messages about them in their places. It keeps an error for all later calls.
type Output interface {
	// Add must not wait for a reader if the read has Limits.
	Add(record.Line)
	// Count takes the place of Add if the filter has a CountStep. One step may come several times.
	Count(filter.Count)
	// Progress tells a search's reader that the lines to come are no older than that, but for filter.Slack.
	Progress(time.Time)
	// Warn reports damaged files, and those that are pruned during the read.
	Warn(string)
	// Note reports lines that a limit had dropped between two stretches of a run.
	Note(string)
	// CaughtUp is called when following first has to wait.
	CaughtUp()
	Flush() error
	// FlushIfDue is called between any two blocks of a segment.
	FlushIfDue() error
}

// Options say what to read.
type Options struct {
	filter.Filter
	Limits Limits
	// Resume also gives the lines of several records that began before Since, for a reader that knows which it has.
	Resume bool
	// Follow goes on in the last run until Exited, which is asked now and then, returns true.
	Follow bool
	Exited func(context.Context, Run) bool
	// Lead is how many of the first bytes an earlier read has given. That read is Continued: it leaves its unfinished lines to this one.
	Lead      int64
	Continued bool
	// Edges also gives the first and last lines as context, since another read's matches may need them. The reader chooses again.
	Edges bool
}

type reader struct {
	Options
	out     Output
	turn    *turn
	scanner *scanner
	joiner  joiner
	tally   tally
	lead    lead
	// need is what a word filter must hold, and skipped has the last segments that lacked it, since one was read.
	need    index.Need
	skipped []Segment
	// printedUntil is the time of the last record that was scanned for printing, or passed over.
	printedUntil time.Time
	// caughtUp acts only the first time.
	caughtUp func()
}

// Read gives the lines of the runs to out.
func Read(ctx context.Context, out Output, runs []Run, options Options) error {
	stretches, closeAll, err := Open(runs, options.Since)
	defer closeAll()
	if err != nil {
		return err
	}
	return ReadStretches(ctx, out, stretches, options)
}

// ReadStretches gives the lines of stretches from any store to out, in constant memory. It uses the stretches up.
func ReadStretches(ctx context.Context, out Output, stretches []*Stretch, options Options) error {
	matcher, err := options.Matcher()
	if err != nil {
		return err
	}
	if options.Edges && options.HasContext() {
		options.Before = max(options.Before, 1) // The last line shows the reader that some were left out before it.
	}
	r := &reader{Options: options, out: out, turn: options.Limits.newTurn(ctx), scanner: newScanner()}
	r.connect(matcher)
	chunks, releaseChunks := r.Limits.chunksFor(r.HasPatterns())
	r.scanner.unpackers.chunks = chunks
	releaseChunks = sync.OnceFunc(releaseChunks)
	defer releaseChunks()
	defer r.scanner.unpackers.close()
	r.caughtUp = sync.OnceFunc(func() {
		r.scanner.unpackers.close()
		releaseChunks()
		out.CaughtUp()
	})

	r.expectLead(stretches)
	for _, s := range stretches {
		r.skipBeforeWindow(s)
	}
	if r.Tail > 0 && r.HasPatterns() || r.Tail >= 0 && !r.Until.IsZero() {
		r.countWanted(ctx, stretches)
	} else if r.Tail >= 0 {
		stretches = r.seekTail(ctx, stretches)
	}
	for i := 0; i < len(stretches) && err == nil; i++ {
		err = r.printStretch(ctx, stretches[i], r.follows(stretches, i))
	}
	if errors.Is(err, errPastUntil) {
		err = nil
	}
	if r.Edges && err == nil {
		err = r.readBack(ctx)
	}
	if !r.Continued {
		r.joiner.finish()
	}
	if r.Edges && r.joiner.neighbours != nil {
		r.joiner.neighbours.Release()
	}
	r.tally.flush()
	return cmp.Or(out.Flush(), err)
}

// connect sets up the way of a line from the joiner to the output. matcher may be nil.
func (r *reader) connect(matcher *filter.Matcher) {
	j := &r.joiner
	*j = joiner{emit: r.afterLead(r.out.Add), window: r.Filter, resume: r.Resume, maxHeld: cmp.Or(r.Limits.maxHeld, maxHeld)}
	if matcher != nil {
		j.match, r.need = r.turn.match(matcher, r.out), matcher.Need()
	}
	switch {
	case r.CountStep > 0:
		r.tally = tally{filter: r.Filter, out: r.out}
		j.emit = r.afterLead(r.tally.add)
	case r.HasContext():
		j.neighbours = &filter.Neighbours{Before: r.Before, After: r.After, Emit: r.out.Add, MaxHeld: j.maxHeld, TooLong: func() {
			r.out.Note(fmt.Sprintf("some matches have fewer than %d lines before them, since those are over %d KiB together", r.Before, j.maxHeld>>10))
		}}
		if j.emit = r.afterLead(j.neighbours.Add); r.Edges {
			j.neighbours.Owe()
		}
	}
}

func (r *reader) flushIfDue(ctx context.Context) error { return cmp.Or(r.out.FlushIfDue(), ctx.Err()) }

func (r *reader) skipBeforeWindow(s *Stretch) {
	all := len(s.Segments)
	s.Segments = slices.DeleteFunc(s.Segments, func(segment Segment) bool {
		if _, last := segment.Times(); last.Before(r.Since) {
			s.endsBefore = last
		}
		return isBeforeWindow(segment, r.Since)
	})
	if s.cursor != nil {
		s.cursor.skipsOld = len(s.Segments) < all
	}
}

func isBeforeWindow(segment Segment, since time.Time) bool {
	_, last := segment.Times()
	return last.Add(filter.Slack).Before(since)
}

// isPastWindow reports whether a segment can have no more than the rest of a wanted line.
func (r *reader) isPastWindow(segment Segment) bool {
	first, _ := segment.Times()
	return r.EndsBefore(first)
}

func (r *reader) follows(stretches []*Stretch, i int) bool {
	c := stretches[i].cursor
	return r.Follow && i == len(stretches)-1 && c != nil && !c.run.Archived
}

// lost reports a gap, across which no line may be joined.
func (r *reader) lost(format string, args ...any) {
	r.joiner.gap()
	r.out.Warn(fmt.Sprintf(format, args...))
}

func (r *reader) printStretch(ctx context.Context, s *Stretch, follow bool) error {
	if !s.Continues {
		r.joiner.gap()
	}
	r.noteGap(s)
	r.printedUntil = cmp.Or(s.endsBefore, r.printedUntil)
	r.beginLead(s)
	if s.cursor != nil {
		if err := r.readBack(ctx); err != nil {
			return err
		}
		return r.printRun(ctx, s.cursor, follow)
	}
	return r.printSegments(ctx, s)
}

// noteGap tells of the lines that were dropped before a stretch, if they would have been printed.
// A copy that ends just where the kept files start looks the same, so the gap is not certain.
func (r *reader) noteGap(s *Stretch) {
	inWindow := r.Since.Before(s.ResumesAt) && (r.Until.IsZero() || r.Until.After(r.printedUntil))
	if inWindow && !r.printedUntil.IsZero() && r.joiner.skip == 0 && r.Tail != 0 {
		r.out.Note(fmt.Sprintf("possible gap in run %d: its saved lines end at %s, and the next that were kept start at %s",
			s.Attempt, r.printedUntil.UTC().Format(time.RFC3339Nano), s.ResumesAt.UTC().Format(time.RFC3339Nano)))
	}
}

func (r *reader) printSegments(ctx context.Context, s *Stretch) error {
	var ahead Content
	defer func() { ahead.close() }()
	for (len(s.Segments) > 0 || s.extend(&r.joiner)) && ctx.Err() == nil {
		content := ahead
		if content.Data == nil {
			err := r.skipRuledOut(ctx, s)
			if err != nil || len(s.Segments) == 0 {
				return err
			}
			if r.isPastWindow(s.Segments[0]) && !r.joiner.awaitsRest() {
				s.Segments = s.Segments[1:]
				continue
			}
			if err = r.readBack(ctx); err != nil {
				return err
			}
			if content, err = s.Segments[0].Open(); err != nil {
				r.passOver(s, err)
				continue
			}
		}
		s.Segments = s.Segments[1:]
		r.scanner.start(content, &r.joiner)
		ahead = r.openAhead(s)
		if err := r.printSegment(ctx, s, content); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *reader) printSegment(ctx context.Context, s *Stretch, content Content) error {
	if s.cursor == nil {
		defer content.close()
		return r.printContent(ctx, content, nil, true)
	}
	s.cursor.noteDone(content)
	return r.printContent(ctx, content, untilClosed(s.cursor.dir, content.file), true)
}

// openAhead starts to unpack the next segment of a search. Opening it in its turn reports what fails.
func (r *reader) openAhead(s *Stretch) Content {
	if r.scanner.unpackers.chunks < manyChunks || len(s.Segments) == 0 || r.isPastWindow(s.Segments[0]) || r.rulesOut(s.Segments[0]) {
		return Content{}
	}
	content, err := s.Segments[0].Open()
	if err != nil {
		return Content{}
	}
	if content.Gzip {
		r.scanner.unpackers.prepare(content.Data)
	}
	return content
}

// passOver goes on after the next segment could not be opened, and reports the gap if there is one.
func (r *reader) passOver(s *Stretch, cause error) {
	moved := hasMoved(cause)
	if moved && s.cursor != nil && s.cursor.findUnread() {
		return
	}
	r.joiner.skip, r.scanner.nextLead = 0, 0
	if moved {
		r.lost("pruning outran the reader: %v", cause)
	} else {
		r.lost("%v", cause)
	}
	if errors.Is(cause, errReplaced) && s.cursor != nil {
		s.cursor.forgetPlace() // The file is now the oldest, and what is left of it is still to be read.
		return
	}
	s.Segments = s.Segments[1:]
}

// printContent prints what the scanner was started on. At the present end of a plain file, it calls
// wait, unless that is nil, until no more will come. With final, a record that is left unfinished is torn.
func (r *reader) printContent(ctx context.Context, content Content, wait func() (more bool), final bool) error {
	more := wait != nil && !content.Gzip
	for {
		readErr, err := r.drain(ctx)
		r.printedUntil = cmp.Or(r.scanner.lastAt, r.printedUntil)
		r.reportDamage(content)
		switch {
		case err != nil:
			return err
		case errors.Is(readErr, errTruncated):
			r.joiner.skip = 0
			r.lost("%s was truncated, so lines may be missing here; look for a logrotate rule with copytruncate", content.Name)
			r.scanner.rewind()
		case errors.Is(readErr, io.EOF) && more:
			more = wait() // One more pass follows even so, for what was written just before.
		default:
			if final {
				r.finish(content)
			}
			if !errors.Is(readErr, io.EOF) {
				r.lost("%s is damaged: %v", content.Name, readErr)
			}
			return nil
		}
	}
}

// drain scans a segment up to its present end. An error of the output ends the whole read.
func (r *reader) drain(ctx context.Context) (readErr, err error) {
	for readErr == nil && err == nil {
		err = r.turn.run(func() { readErr = r.scanner.fill() })
		if r.scanner.to == sink(&r.joiner) && r.HasPatterns() && !r.scanner.lastAt.IsZero() {
			r.out.Progress(r.scanner.lastAt)
		}
		err = cmp.Or(r.flushIfDue(ctx), err)
		if err == nil && r.EndsBefore(r.scanner.lastAt) && !r.scanner.to.awaitsRest() {
			err = errPastUntil
		}
	}
	return readErr, err
}

func (r *reader) finish(content Content) {
	r.scanner.finish()
	r.reportDamage(content)
}

func (r *reader) reportDamage(content Content) {
	if r.scanner.damage != (damage{}) {
		r.out.Warn(fmt.Sprintf("%s is damaged: %s", content.Name, r.scanner.damage))
		r.scanner.damage = damage{}
	}
}
