package history

import (
	"context"
	"slices"

	"github.com/sweepd/sweepd/logstore/record"
)

// lineCount is what one file adds to the count of lines.
type lineCount struct {
	ended   int
	streams [record.Streams]struct {
		seen, unfinished bool
		// startsAfterGap is set if a gap comes before the stream's first record, which then continues no older file.
		startsAfterGap bool
		// firstEnd is the place of the stream's first line among those that end here, from 1 on; 0 if none does.
		firstEnd int
	}
}

func (c *lineCount) add(r record.Record) {
	stream := &c.streams[r.Stream]
	stream.seen, stream.unfinished = true, r.Partial
	if !r.Partial {
		if c.ended++; stream.firstEnd == 0 {
			stream.firstEnd = c.ended
		}
	}
}

func (c *lineCount) gap() {
	for i := range c.streams {
		if stream := &c.streams[i]; stream.unfinished {
			c.add(record.Record{Stream: record.Stream(i)})
		} else if !stream.seen {
			stream.startsAfterGap = true
		}
	}
}

func (*lineCount) awaitsRest() bool { return false }

// startsAreSkipped reports whether skipping that many lines leaves none that may have begun in an older file.
func (c *lineCount) startsAreSkipped(skip int) bool {
	for _, stream := range c.streams {
		if stream.seen && (stream.firstEnd == 0 || stream.firstEnd > skip) {
			return false
		}
	}
	return true
}

// seekTail counts lines from the newest segment back, no further than it must, and drops what is older.
func (r *reader) seekTail(ctx context.Context, stretches []*Stretch) []*Stretch {
	total := 0
	var lastKnown [record.Streams]bool
	enough := func(count lineCount) bool {
		// The search for the start of a line goes one segment further back at most.
		hadEnough := total > r.Tail
		total += count.ended
		for i, stream := range count.streams {
			if stream.unfinished && !lastKnown[i] {
				total++
			}
			lastKnown[i] = (lastKnown[i] || stream.seen) && !stream.startsAfterGap
		}
		r.joiner.skip = max(total-r.Tail, 0)
		return hadEnough || total > r.Tail && count.startsAreSkipped(r.joiner.skip)
	}
	for i, s := range slices.Backward(stretches) {
		follow := r.follows(stretches, i)
		// An unfinished last line counts, unless following, the next stretch or the next read is going to finish it.
		if i == len(stretches)-1 || !stretches[i+1].Continues {
			goesOn := follow || r.Continued && i == len(stretches)-1
			lastKnown = [record.Streams]bool{goesOn, goesOn}
		}
		var live lineCount
		if r.countLive(ctx, s, follow, &live) && enough(live) {
			s.Segments = nil
			return stretches[i:]
		}
		for j, segment := range slices.Backward(s.Segments) {
			var count lineCount
			if first, opened := r.count(ctx, segment, &count); opened && enough(count) {
				s.Segments = s.Segments[j:]
				if s.cursor != nil {
					s.cursor.first = first
				}
				return stretches[i:]
			}
		}
		if total >= r.Tail && !s.Continues {
			return stretches[i:] // No line goes on from one run to the next.
		}
	}
	return stretches
}

// countWanted reads everything once, so that printing can pass over all but the last lines that the filter wants.
func (r *reader) countWanted(ctx context.Context, stretches []*Stretch) {
	counter := r.joiner
	counter.emit, counter.neighbours = func(record.Line) {}, nil
	follow := false
	for i, s := range stretches {
		if !s.Continues {
			counter.gap()
		}
		for at := 0; at < len(s.Segments) || s.extend(&counter); at++ {
			segment := s.Segments[at]
			if r.isPastWindow(segment) && !counter.awaitsRest() {
				continue
			}
			if !counter.isIdle() || !r.rulesOut(segment) {
				r.count(ctx, segment, &counter)
			}
			if r.flushIfDue(ctx) != nil {
				return
			}
		}
		follow = r.follows(stretches, i)
		r.countLive(ctx, s, follow, &counter)
	}
	if !follow && !r.Continued {
		counter.finish()
	}
	r.joiner.skip, r.joiner.skipsWanted = max(counter.wanted-r.Tail, 0), true
}

// count gives a segment's records to a counter, and identifies its first lines if it is a file. Printing will report what fails.
func (r *reader) count(ctx context.Context, segment Segment, counter sink) (first identity, opened bool) {
	content, err := segment.Open()
	if err != nil {
		return identity{}, false
	}
	defer content.close()
	r.scanner.start(content, counter)
	_, _ = r.drain(ctx)
	r.scanner.finish()
	if content.file != nil {
		first = identityOf(content.file)
	}
	return first, true
}

// countLive is count for a stretch's live file. It reports whether there is one.
func (r *reader) countLive(ctx context.Context, s *Stretch, follow bool, counter sink) bool {
	if s.cursor == nil || s.cursor.live == nil {
		return false
	}
	r.scanner.start(s.cursor.liveContent(), counter)
	_, _ = r.drain(ctx)
	if !follow && r.endsTorn(s.cursor) {
		r.scanner.finish()
	}
	return true
}
