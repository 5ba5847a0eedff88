package history

import (
	"context"
	"os"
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

// startsAreSkipped reports whether skipping that many lines leaves none that may have begun in an older file.
func (c *lineCount) startsAreSkipped(skip int) bool {
	for _, stream := range c.streams {
		if stream.seen && (stream.firstEnd == 0 || stream.firstEnd > skip) {
			return false
		}
	}
	return true
}

// seekTail counts lines from the newest file back, no further than it must, and drops what is older.
func (r *reader) seekTail(ctx context.Context, cursors []*cursor) []*cursor {
	total := 0
	var lastKnown [record.Streams]bool
	for i, c := range slices.Backward(cursors) {
		// An unfinished last line counts, unless following or the next cursor is going to finish it.
		if i == len(cursors)-1 || !cursors[i+1].continues {
			lastKnown = [record.Streams]bool{r.follows(cursors, i), r.follows(cursors, i)}
		}
		enough := func(file *os.File, from, to int64) bool {
			var count lineCount
			r.scanFile(ctx, file, from, to, &count)
			if file != c.live || !r.follows(cursors, i) && r.endsTorn(c) {
				r.scanner.finish()
			}
			// The search for the start of a line goes one file further back at most.
			hadEnough := total > r.Tail
			total += count.ended
			for s, stream := range count.streams {
				if stream.unfinished && !lastKnown[s] {
					total++
				}
				lastKnown[s] = (lastKnown[s] || stream.seen) && !stream.startsAfterGap
			}
			r.printer.skip = max(total-r.Tail, 0)
			return hadEnough || total > r.Tail && count.startsAreSkipped(r.printer.skip)
		}

		if c.live != nil && enough(c.live, 0, c.liveFile.Size) {
			c.rotated = nil
			return cursors[i:]
		}
		for j, listed := range slices.Backward(c.rotated) {
			file, p, err := listed.open(c.dir)
			if err != nil {
				continue // Printing will report it.
			}
			done := enough(file, p.from, p.to)
			first := identityOf(file)
			if _ = file.Close(); done {
				c.rotated, c.first = c.rotated[j:], first
				return cursors[i:]
			}
		}
		if total >= r.Tail && !c.continues {
			return cursors[i:] // No line goes on from one run to the next.
		}
	}
	return cursors
}
