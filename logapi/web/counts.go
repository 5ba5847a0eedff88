package web

import (
	"cmp"
	"context"
	"errors"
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

func (s *Server) counts(ctx context.Context, values url.Values) (histogram, error) {
	query, queryErr := parseQuery(values)
	step, stepErr := parseNumber(values, "step", 1, maxSpan.Milliseconds())
	if err := cmp.Or(queryErr, stepErr); err != nil {
		return histogram{}, err
	}
	first, last := milliseconds(query.Filter.Since)/step, milliseconds(query.Filter.Until)/step
	if query.Filter.Until.IsZero() || last-first >= maxBuckets {
		return histogram{}, badRequest(errors.New("the range has too many steps"))
	}
	answer := histogram{Notes: notes{}}
	for range last - first + 1 {
		answer.Buckets = append(answer.Buckets, map[string]int64{})
	}
	counts, err := merge.Count(ctx, s.options.Source, query, time.Duration(step)*time.Millisecond, answer.Notes.add)
	for _, count := range merge.Sum(counts) {
		at := milliseconds(count.Start) / step
		if at < first || at > last {
			continue
		}
		for level, lines := range count.Levels {
			answer.Buckets[at-first][levelNames[level]] += lines
		}
	}
	err = answer.Notes.absorb(err)
	return answer, err
}
