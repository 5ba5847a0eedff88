package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/internal/pause"
)

const (
	// getTimeout bounds a read of a few MiB, with its tries.
	getTimeout = 20 * time.Second
	cacheSize  = 32 << 20
)

// Store is the log API's side of a bucket: it finds pods and members, writes the catalogs, and deletes what has expired.
// Any number can share a bucket. It is safe for concurrent use.
type Store struct {
	client *Client
	ttl    time.Duration
	log    *slog.Logger
	now    func() time.Time

	view  atomic.Pointer[view]
	cache cache
	// loading has a channel for each cacheKey that is being fetched for searches.
	loading sync.Map
	// indexed has the folders of word tables, as IndexWords last left them.
	indexed []string
	// stale asks for a new listing of the catalogs.
	stale atomic.Bool

	// busy guards what follows, and is held during requests.
	busy    chan struct{}
	classes map[Keep]*class
	// replaced has the catalogs that another of their period is better than.
	replaced []catalog
	// refreshed is when the last refresh that ended began, and refreshErr how it ended.
	refreshed  time.Time
	refreshErr error
	// listed is when all catalogs were last listed.
	listed time.Time

	mu sync.Mutex
	// named has the objects that were reported, and damaged the catalogs that are to be made again.
	named, damaged map[string]bool
}

// NewStore returns a store. It makes no request.
func NewStore(client *Client, ttl time.Duration, log *slog.Logger) *Store {
	s := &Store{
		client: client, ttl: ttl, log: log, now: time.Now, busy: make(chan struct{}, 1),
		classes: map[Keep]*class{}, named: map[string]bool{}, damaged: map[string]bool{},
	}
	s.view.Store(&view{})
	return s
}

func (s *Store) hasExpired(key PackKey) bool {
	expires := key.Expires(s.ttl)
	return !expires.IsZero() && !s.now().Before(expires)
}

// Cutoff returns the time before which no line of that Keep may be shown, or zero.
func (s *Store) Cutoff(keep Keep) time.Time {
	if keep.Age == 0 {
		return time.Time{}
	}
	return s.now().Add(-keep.Age)
}

// locked runs work alone.
func (s *Store) locked(ctx context.Context, work func() error) error {
	select {
	case s.busy <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-s.busy }()
	return work()
}

// name logs an object that is skipped, once.
func (s *Store) name(key string, cause error) {
	const maxNamed = 1000
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.named[key] && len(s.named) < maxNamed {
		s.named[key] = true
		s.log.Warn("skipping an object in the bucket", "object", s.client.URL(key), "cause", cause)
	}
}

// retry makes a read again if it fails in a way that may pass. The client tries again only until an answer begins.
func retry(ctx context.Context, read func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	for try := 1; ; try++ {
		err = read(ctx)
		isFinal := errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrDamaged) || errors.Is(err, errBadCatalog) ||
			errors.Is(err, ErrTooShort) || Code(err) == "AccessDenied"
		if err == nil || isFinal || try == attempts || !pause.For(ctx, 50*time.Millisecond) {
			return err
		}
	}
}

// ErrTooShort means that an object ends before a range does.
var ErrTooShort = errors.New("it is shorter than its index says")

// Fetch returns a range of a pack.
func (s *Store) Fetch(ctx context.Context, pack PackKey, span Span) ([]byte, error) {
	return s.fetch(ctx, pack.String(), span)
}

// URL returns a pack's full name, for messages.
func (s *Store) URL(pack PackKey) string { return s.client.URL(pack.String()) }

func (s *Store) fetch(ctx context.Context, key string, span Span) ([]byte, error) {
	content := make([]byte, span.Size)
	return content, retry(ctx, func(ctx context.Context) error {
		body, err := s.client.Get(ctx, key, span.Offset, span.Size)
		if Code(err) == "InvalidRange" {
			return s.client.failure("get", key, ErrTooShort)
		} else if err != nil {
			return err
		}
		defer body.Close()
		n, err := fill(content, body)
		if err == nil && n < span.Size {
			err = ErrTooShort
		}
		return s.client.failure("get", key, err)
	})
}

// fill tells a body that ends early from a connection that breaks, which io.ReadFull does not.
func fill(content []byte, body io.Reader) (filled int64, err error) {
	for filled < int64(len(content)) && err == nil {
		var n int
		n, err = body.Read(content[filled:])
		filled += int64(n)
	}
	if errors.Is(err, io.EOF) {
		return filled, nil
	}
	return filled, err
}

// open reads a catalog's head. Its blocks are cached too, unless they are for one pass over all.
func (s *Store) open(ctx context.Context, c catalog, onePass bool) (*table, error) {
	key := c.key()
	cached, isCached := s.cache.get(cacheKey{key: key})
	if !isCached {
		err := retry(ctx, func(ctx context.Context) error {
			tail, size, err := s.client.Tail(ctx, key, usualFooter)
			if err != nil {
				return err
			}
			cached.table, err = readTable(objectEnd{ctx: ctx, client: s.client, key: key, tail: tail, tailOffset: size - int64(len(tail))}, size)
			if int64(len(tail)) == size {
				cached.bytes = tail
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		s.cache.put(cacheKey{key: key}, cached, cached.table.weight+len(cached.bytes))
	}
	opened := *cached.table
	opened.read = func(ctx context.Context, span Span) ([]byte, error) {
		if cached.bytes != nil {
			return cached.bytes[span.Offset:][:span.Size], nil
		}
		if blocks, isCached := s.cache.get(cacheKey{key, span}); isCached {
			return blocks.bytes, nil
		}
		packed, err := s.fetch(ctx, key, span)
		if err == nil && !onePass && span.Size <= memberBlock {
			s.cache.put(cacheKey{key, span}, cacheEntry{bytes: packed}, len(packed))
		}
		return packed, err
	}
	return &opened, nil
}

// blame notes what an error tells of a catalog, and returns the error for a user.
func (s *Store) blame(c catalog, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		s.stale.Store(true)
	}
	if !errors.Is(err, errBadCatalog) && !errors.Is(err, ErrTooShort) {
		return err
	}
	s.name(c.key(), err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.damaged[c.key()] = true
	s.stale.Store(true)
	return fmt.Errorf("%s is damaged, and will be made again: %w", s.client.URL(c.key()), err)
}

func (s *Store) isDamaged(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.damaged[key]
}
