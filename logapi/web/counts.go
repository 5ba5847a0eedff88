package web

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/url"
	"time"

	"github.com/sweepd/sweepd/logapi/merge"
)

const maxBuckets = 1000

// histogram has a bucket for each step of the range. The first starts at a multiple of the step since 1970.
type histogram struct {
	// Buckets count lines by the names of their levels.
	Buckets []map[string]int64 `json:"buckets"`
	Notes   notes              `json:"notes"`
}

// counts takes the first bucket's time from start, since a range without a start must also tell of lines dropped before the oldest.
func (s *Server) counts(ctx context.Context, values url.Values) (histogram, error) {
	query, queryErr := parseQuery(values)
	step, stepErr := parseNumber(values, "step", 1, maxSpan.Milliseconds())
	start, startErr := parseNumber(values, "start", 0, math.MaxInt64)
	if err := cmp.Or(queryErr, stepErr, startErr); err != nil {
		return histogram{}, err
	}
	first, last := start/step, milliseconds(query.Filter.Until)/step
	if query.Filter.Until.IsZero() || last < first || last-first >= maxBuckets {
		return histogram{}, badRequest(errors.New("the range has no steps, or too many steps"))
	}
	found, err := findOnce(ctx, s.options.Source, query)
	if err != nil {
		return histogram{}, err
	}
	answer := histogram{Notes: notes{}}
	for range last - first + 1 {
		answer.Buckets = append(answer.Buckets, map[string]int64{})
	}
	for _, source := range found.rounds(query) {
		counts, err := merge.Count(ctx, source, query, time.Duration(step)*time.Millisecond, answer.Notes.add)
		if err := answer.Notes.absorb(err); err != nil {
			return histogram{}, err
		}
		for _, count := range merge.Sum(counts) {
			at := milliseconds(count.Start) / step
			if at < first || at > last {
				continue
			}
			for level, lines := range count.Levels {
				answer.Buckets[at-first][levelNames[level]] += lines
			}
		}
	}
	return answer, nil
}
