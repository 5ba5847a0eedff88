package history

import (
	"context"
	"os"

	"github.com/sweepd/sweepd/logstore/record"
)

// discard is an Output for counting.
type discard struct{ Output }

func (discard) Add(record.Line) {}

// countWanted reads everything once, so that the printer can pass over all but the last lines that the filters want.
func (r *reader) countWanted(ctx context.Context, cursors []*cursor) {
	counter := newPrinter(discard{}, r.Options)
	for i, c := range cursors {
		if !c.continues {
			counter.gap()
		}
		for _, listed := range c.rotated {
			file, p, err := listed.open(c.dir)
			if err != nil {
				continue // Printing will report it.
			}
			r.scanFile(ctx, file, p.from, p.to, &counter)
			r.scanner.finish()
			_ = file.Close()
		}
		if c.live != nil {
			r.scanFile(ctx, c.live, 0, c.liveFile.Size, &counter)
		}
		if c.live != nil && !r.follows(cursors, i) && r.endsTorn(c) {
			r.scanner.finish()
		}
	}
	if !r.follows(cursors, len(cursors)-1) {
		counter.finish()
	}
	r.printer.skip, r.printer.skipsWanted = max(counter.printed-r.Tail, 0), true
}

// scanFile gives a file's records to a sink that counts. Printing will report what fails.
func (r *reader) scanFile(ctx context.Context, file *os.File, from, to int64, counter sink) {
	if r.scanner.start(file, from, to, counter) == nil {
		_, _ = r.drain(ctx)
	}
}
