package web

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/url"
	"time"

	"github.com/sweepd/sweepd/logapi/merge"
	"github.com/sweepd/sweepd/logstore/filter"
)

const (
	maxPage = 5000
	// firstSpan is the first window's length if the page has no guess. Each further window is widening times as long.
	firstSpan = 10 * time.Second
	widening  = 8
	maxSpan   = 10 * 365 * 24 * time.Hour
)

// page is the lines next to a key, oldest first.
type page struct {
	Lines []row `json:"lines"`
	// More is set if there may be more lines beyond these.
	More bool `json:"more"`
	// Oldest is the time of the pods' oldest line, in milliseconds since 1970. It is zero if they have none.
	Oldest int64 `json:"oldest"`
	Notes  notes `json:"notes"`
}

// lines answers with the lines after a key, or else before one. An empty key stands for that end of the range.
func (s *Server) lines(ctx context.Context, values url.Values) (page, error) {
	query, queryErr := parseQuery(values)
	from, keyErr := parseKey(cmp.Or(values.Get("after"), values.Get("before")))
	limit, limitErr := parseNumber(values, "limit", 1, maxPage)
	span, spanErr := parseNumber(values, "span", 0, math.MaxInt64)
	if err := cmp.Or(queryErr, keyErr, limitErr, spanErr); err != nil {
		return page{}, err
	}
	source, err := findOnce(ctx, s.options.Source, query)
	if err != nil {
		return page{}, err
	}
	p := pager{
		source: source, query: query, from: from, backward: !values.Has("after"), limit: int(limit),
		span: cmp.Or(time.Duration(min(span, maxSpan.Milliseconds()))*time.Millisecond, firstSpan), notes: notes{},
	}
	oldest, newest := source.extent()
	read := p.newer
	if p.backward {
		read = p.older
	}
	rows, more, err := read(ctx, oldest, newest)
	matcher, _ := query.Filter.Matcher() // parseQuery has checked it.
	err = p.notes.absorb(err)
	return page{Lines: withParts(rows, matcher), More: more, Oldest: milliseconds(oldest), Notes: p.notes}, err
}

// pager reads one page. Nodes read only forward, so it asks for ever longer windows of time until it has enough lines.
type pager struct {
	source   foundPods
	query    merge.Query
	from     key
	backward bool
	limit    int
	span     time.Duration
	notes    notes
}

// isEnough settles for a short page, which costs less than another window.
func (p *pager) isEnough(rows []row) bool { return len(rows) > p.limit/4 }

func (p *pager) widen() { p.span = min(p.span, maxSpan) * widening }

func (p *pager) newer(ctx context.Context, oldest, newest time.Time) (rows []row, more bool, err error) {
	whole, window := p.query.Filter, p.query.Filter
	window.Since = later(whole.Since, p.from.time())
	for ; ; p.widen() {
		window.Until = later(window.Since, oldest).Add(p.span)
		isLast := oldest.IsZero() || !window.Until.Before(earlier(whole.Until, newest))
		if isLast {
			window.Until = whole.Until
		}
		found, err := p.read(ctx, window, p.limit-len(rows))
		if err != nil {
			return nil, false, err
		}
		if rows = append(rows, found.rows...); isLast || p.isEnough(rows) {
			return rows, !isLast || found.cutoff != "", nil
		}
		window.Since = window.Until.Add(time.Nanosecond)
	}
}

func (p *pager) older(ctx context.Context, oldest, newest time.Time) (rows []row, more bool, err error) {
	whole, window := p.query.Filter, p.query.Filter
	window.Until = earlier(whole.Until, p.from.time())
	for ; ; p.widen() {
		window.Since = earlier(window.Until, newest).Add(-p.span)
		isLast := oldest.IsZero() || !window.Since.After(later(whole.Since, oldest))
		if isLast {
			window.Since = whole.Since
		}
		// A tail keeps a flood from crossing the network. It cuts in the order of files and not of keys,
		// so where it may have cut, it only tells which window to read in full.
		window.Tail = 3 * p.limit
		found, err := p.read(ctx, window, p.limit-len(rows))
		if err == nil && found.mostOfOneContainer() >= 2*p.limit {
			window.Since, window.Tail, isLast = cmp.Or(found.start(), window.Until), -1, false
			found, err = p.read(ctx, window, p.limit-len(rows))
		}
		if err != nil {
			return nil, false, err
		}
		if rows = append(found.rows, rows...); isLast || p.isEnough(rows) {
			return rows, !isLast || found.cutoff != "", nil
		}
		window.Until = window.Since.Add(-time.Nanosecond)
	}
}

var errEnough = errors.New("the page is full")

// read returns the lines of a window that are nearest to the page's key.
func (p *pager) read(ctx context.Context, window filter.Filter, limit int) (*nearest, error) {
	query := p.query
	query.Filter = window
	found := &nearest{from: p.from, backward: p.backward, limit: limit, seen: map[*merge.Origin]int{}}
	for _, source := range p.source.rounds(query) {
		if err := p.readRound(ctx, source, query, found); err != nil {
			return nil, err
		}
		found.trim()
	}
	return found, nil
}

func (p *pager) readRound(ctx context.Context, source foundPods, query merge.Query, found *nearest) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	take := func(line wholeLine) {
		if ctx.Err() != nil || !query.Filter.Contains(line.time) {
			return
		}
		if found.add(line); found.isPast(line.time) {
			stop(errEnough)
		}
	}
	err := readLines(ctx, source, query, take, p.notes.add)
	if errors.Is(context.Cause(ctx), errEnough) {
		return nil
	}
	return err
}

// earlier passes over a zero time.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// milliseconds is zero for the zero time.
func milliseconds(at time.Time) int64 { return max(at.UnixMilli(), 0) }
