package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/index"
	"github.com/sweepd/sweepd/logstore/record"
)

const (
	// maxFetches is how many requests one read has under way, and maxFetch how much one request gets of adjacent members.
	maxFetches = 16
	maxFetch   = 512 << 10
	// maxFailures is how many members in a row may fail before the bucket counts as down.
	maxFailures = 2
	// filterBatch is how many parts' word filters are asked at a time, so that a search prints as it goes.
	filterBatch = 256
)

// fetcher gets the members of one step. It reads ahead while they are opened in order.
type fetcher struct {
	ctx       context.Context
	stop      context.CancelCauseFunc
	storage   *storage
	parts     []part
	namespace string
	// given is how far earlier pages went.
	given position
	// mayMatch has what the word filters say of each batch of parts that was asked about.
	mayMatch map[int][]bool

	// fetches are of consecutive parts, from the last that was opened.
	fetches []*fetch
	// opened is the index of that part, and streak how many before it were opened in order.
	opened, streak int
	failures       int
}

// fetch is one request, for the parts from first up to end.
type fetch struct {
	first, end int
	span       bucket.Span
	// reserved is its share of the memory for reading ahead.
	reserved int64
	cancel   context.CancelFunc
	done     chan struct{}
	packed   []byte
	err      error
}

func (f *fetcher) stretches() (stretches []*history.Stretch) {
	for i, p := range f.parts {
		if sameRun := i > 0 && f.parts[i-1].Attempt == p.Attempt; !sameRun {
			stretches = append(stretches, &history.Stretch{Attempt: p.Attempt})
		} else if !p.continues {
			stretches = append(stretches, &history.Stretch{Attempt: p.Attempt, ResumesAt: p.First})
		}
		last := stretches[len(stretches)-1]
		last.Segments = append(last.Segments, segment{f, i})
	}
	return stretches
}

// get returns a part's member as it is stored.
func (f *fetcher) get(index int) ([]byte, error) {
	if f.streak++; index != f.opened+1 {
		f.streak = 0
	}
	f.opened = index
	for len(f.fetches) > 0 && (index < f.fetches[0].first || index >= f.fetches[0].end) {
		f.dropFirst()
	}
	if len(f.fetches) == 0 {
		f.start(&fetch{first: index, end: index + 1, span: f.parts[index].Span})
	}
	f.readAhead()
	current := f.fetches[0]
	<-current.done
	if current.err != nil {
		if !errors.Is(current.err, fs.ErrNotExist) && !errors.Is(current.err, bucket.ErrTooShort) {
			f.failures++
		}
		if f.failures >= maxFailures {
			f.stop(current.err)
		}
		return nil, current.err
	}
	f.failures = 0
	return current.packed[f.parts[index].Offset-current.span.Offset:][:f.parts[index].Size], nil
}

func (f *fetcher) readAhead() {
	for len(f.fetches) < min(2*f.streak, maxFetches) {
		first := f.fetches[len(f.fetches)-1].end
		if first == len(f.parts) {
			return
		}
		next := &fetch{first: first, end: first + 1, span: f.parts[first].Span}
		for _, p := range f.parts[next.end:] {
			if *p.Pack != *f.parts[first].Pack || p.Offset != next.span.Offset+next.span.Size || next.span.Size+p.Size > maxFetch {
				break
			}
			next.end, next.span.Size = next.end+1, next.span.Size+p.Size
		}
		if next.reserved = next.span.Size; !f.storage.ahead.TryAcquire(next.reserved) {
			return
		}
		f.start(next)
	}
}

func (f *fetcher) start(next *fetch) {
	ctx, cancel := context.WithCancel(f.ctx)
	next.cancel, next.done = cancel, make(chan struct{})
	f.fetches = append(f.fetches, next)
	go func() {
		defer close(next.done)
		next.packed, next.err = f.storage.Fetch(ctx, *f.parts[next.first].Pack, next.span)
	}()
}

func (f *fetcher) dropFirst() {
	first := f.fetches[0]
	first.cancel()
	<-first.done
	f.storage.ahead.Release(first.reserved)
	f.fetches[0], f.fetches = nil, f.fetches[1:]
}

func (f *fetcher) close() {
	for len(f.fetches) > 0 {
		f.dropFirst()
	}
}

// segment is a history.Segment for one part.
type segment struct {
	*fetcher
	index int
}

func (s segment) Times() (first, last time.Time) {
	return s.parts[s.index].First, s.parts[s.index].Last
}

// MayMatch implements history.Indexed. A step has one need.
func (s segment) MayMatch(need index.Need) bool {
	if s.parts[s.index].lead(s.given) > 0 {
		return true // Passing over it would count as leaving lines out.
	}
	batch := s.index / filterBatch
	if s.mayMatch[batch] == nil {
		var members []bucket.Stored
		for _, p := range s.parts[batch*filterBatch : min((batch+1)*filterBatch, len(s.parts))] {
			members = append(members, *p.Stored)
		}
		s.mayMatch[batch] = s.storage.MayMatch(s.ctx, s.namespace, members, need)
	}
	return s.mayMatch[batch][s.index%filterBatch]
}

func (s segment) Open() (history.Content, error) {
	p := s.parts[s.index]
	data, err := s.get(s.index)
	if err != nil {
		return history.Content{}, err
	}
	content := history.Content{Name: s.storage.URL(*p.Pack), Gzip: true, Limit: p.Length, Lead: p.lead(s.given)}
	if cutoff := s.storage.Cutoff(p.Pack.Keep); p.skip > 0 || p.First.Before(cutoff) {
		if data, err = p.Records(data); err != nil {
			return history.Content{}, &fs.PathError{Op: "read", Path: content.Name, Err: err}
		}
		data, content.Gzip = withoutOlder(data[p.skip:], cutoff), false
	}
	content.Data = io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	return content, nil
}

// withoutOlder leaves out the records from before an age limit's cutoff, in place.
func withoutOlder(records []byte, cutoff time.Time) []byte {
	if cutoff.IsZero() {
		return records
	}
	kept := records[:0]
	for line := range bytes.Lines(records) {
		if at, _ := record.Start(line); !at.Before(cutoff) {
			kept = append(kept, line...)
		}
	}
	return kept
}
