package history

import (
	"context"

	"github.com/sweepd/sweepd/logstore/index"
)

// Indexed is a Segment that has a word filter.
type Indexed interface {
	// MayMatch reports false only if the segment ends at the end of a line, and none of its lines meets the need.
	MayMatch(index.Need) bool
}

// rulesOut reports whether a segment has no match, if no line goes on into it.
func (r *reader) rulesOut(segment Segment) bool {
	indexed, isIndexed := segment.(Indexed)
	return isIndexed && !r.need.IsZero() && !indexed.MayMatch(r.need)
}

// skipRuledOut passes over the stretch's next segments, as far as nothing of them is wanted.
func (r *reader) skipRuledOut(ctx context.Context, s *Stretch) error {
	for len(s.Segments) > 0 && r.joiner.isIdle() && !r.isPastWindow(s.Segments[0]) && r.rulesOut(s.Segments[0]) {
		if _, last := s.Segments[0].Times(); !last.IsZero() {
			r.printedUntil = last
			r.out.Progress(last)
		}
		// Each has a line at least. The oldest of them shows that something was left out.
		r.skipped = append(r.skipped[max(len(r.skipped)-r.Before, 0):], s.Segments[0])
		s.Segments = s.Segments[1:]
		if err := r.flushIfDue(ctx); err != nil {
			return err
		}
	}
	return nil
}

// readBack reads as many of the segments that were just skipped as the lines before a match may need.
func (r *reader) readBack(ctx context.Context) error {
	skipped := r.skipped
	r.skipped = nil
	if len(skipped) == 0 || r.joiner.neighbours == nil {
		return nil
	}
	from := len(skipped)
	for lines := 0; from > 0 && lines < r.Before; from-- {
		var count lineCount
		r.count(ctx, skipped[from-1], &count)
		lines += count.ended
	}
	if from > 0 {
		r.joiner.neighbours.Skip()
	}
	for _, segment := range skipped[from:] {
		content, err := segment.Open()
		if err != nil {
			r.lost("%v", err)
			continue
		}
		r.scanner.start(content, &r.joiner)
		if err := r.printSegment(ctx, &Stretch{}, content); err != nil {
			return err
		}
	}
	return nil
}
