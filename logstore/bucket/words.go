package bucket

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sweepd/sweepd/logstore/index"
)

const (
	// maxFilterFetch is about how many bytes of adjacent filters one request gets.
	maxFilterFetch = 256 << 10
	// filtersAtOnce is how many requests one search makes at once.
	filtersAtOnce = 8
	// maxWordTables bounds the tables that are used for one namespace and hour.
	maxWordTables = 4096
)

// MayMatch reports for each of a namespace's members whether one of its lines may meet the need. It asks the hour's
// word tables, and where those lack the member its pack. A filter that cannot be read rules nothing out.
func (s *Store) MayMatch(ctx context.Context, namespace string, members []Stored, need index.Need) []bool {
	may := slices.Repeat([]bool{true}, len(members))
	undecided := make([]bool, len(members))
	var work errgroup.Group
	work.SetLimit(filtersAtOnce)

	byFolder := map[string][]int{}
	for i, m := range members {
		if undecided[i] = m.Filter.Size > 0; undecided[i] && periodOf(m.Pack.At, time.Hour).isClosed(s.now()) {
			folder := wordsFolder(m.Pack.Keep, m.Pack.At) + namespace + "/"
			byFolder[folder] = append(byFolder[folder], i)
		}
	}
	for folder, chosen := range byFolder {
		work.Go(func() error {
			ids := map[int]uint64{}
			for _, i := range chosen {
				ids[i] = memberID(*members[i].Pack, members[i].Member)
			}
			s.askWordTables(ctx, folder, ids, need, func(i int, verdict bool) { may[i], undecided[i] = verdict, false })
			return nil
		})
	}
	_ = work.Wait()

	for from := 0; from < len(members); {
		to := from + 1
		for undecided[from] && to < len(members) && undecided[to] && joinsFilters(members[from], members[to-1], members[to]) {
			to++
		}
		if adjacent, verdicts := members[from:to], may[from:to]; undecided[from] {
			work.Go(func() error {
				filters, _ := s.fetchFilters(ctx, adjacent) // Reading the members will report what is wrong.
				for i, filter := range filters {
					verdicts[i] = need.MayBeMet(filter.MayHold)
				}
				return nil
			})
		}
		from = to
	}
	_ = work.Wait()
	return may
}

// joinsFilters reports whether the request for the filters from first to last can get next's too.
func joinsFilters(first, last, next Stored) bool {
	isAdjacent := next.Filter.Offset == last.Filter.Offset+last.Filter.Size && next.Filter.Size > 0
	return isAdjacent && *next.Pack == *first.Pack && next.Filter.Offset-first.Filter.Offset < maxFilterFetch
}

// fetchFilters gets adjacent filters in one request. A damaged one is empty.
func (s *Store) fetchFilters(ctx context.Context, members []Stored) (filters []index.Filter, err error) {
	first, last := members[0].Filter, members[len(members)-1].Filter
	fetched, err := s.Fetch(ctx, *members[0].Pack, Span{Offset: first.Offset, Size: last.Offset + last.Size - first.Offset})
	if err != nil {
		return nil, err
	}
	for _, m := range members {
		stored, _ := Unwrap(fetched[m.Filter.Offset-first.Offset:][:m.Filter.Size])
		filters = append(filters, index.Parse(stored))
	}
	return filters, nil
}

// askWordTables calls decide for each of the members that a table in the folder has, and takes that from ids.
func (s *Store) askWordTables(ctx context.Context, folder string, ids map[int]uint64, need index.Need, decide func(i int, may bool)) {
	for _, key := range s.wordTables(ctx, folder) {
		span, isTable := headSpan(path.Base(key))
		if !isTable || len(ids) == 0 {
			continue
		}
		head, err := s.fetchWords(ctx, key, span)
		for i, id := range ids {
			part, found := wordHead(head).find(id)
			if !found || err != nil {
				continue
			}
			may := need.MayBeMet(func(word index.Key) bool {
				var row []byte
				if err == nil {
					row, err = s.fetchWords(ctx, key, wordHead(head).rowSpan(word.Row()))
				}
				return err != nil || index.Row(row[part.Offset:][:part.Size]).MayHold(word)
			})
			if err == nil {
				decide(i, may)
				delete(ids, i)
			}
		}
		if errors.Is(err, errBadWordTable) || errors.Is(err, ErrTooShort) {
			s.name(key, err)
		}
	}
}

// wordTables returns the keys in a folder, as they were up to a minute ago.
func (s *Store) wordTables(ctx context.Context, folder string) []string {
	listing, _ := s.shared(ctx, cacheKey{key: folder, span: Span{Offset: s.now().Unix() / 60}}, func() ([]byte, error) {
		var keys []string
		for object, err := range s.list(ctx, folder, "") {
			if err != nil {
				return nil, err
			}
			if keys = append(keys, object.Key); len(keys) == maxWordTables {
				break
			}
		}
		return []byte(strings.Join(keys, " ")), nil
	})
	return strings.Fields(string(listing))
}

// fetchWords returns a head or a row, without its checksum.
func (s *Store) fetchWords(ctx context.Context, key string, span Span) ([]byte, error) {
	return s.shared(ctx, cacheKey{key: key, span: span}, func() ([]byte, error) {
		stored, err := s.fetch(ctx, key, span)
		if err != nil {
			return nil, err
		}
		return cutChecksum(stored)
	})
}

// shared loads something once for all the containers of a search, which ask for it at the same moment.
func (s *Store) shared(ctx context.Context, key cacheKey, load func() ([]byte, error)) ([]byte, error) {
	if cached, isCached := s.cache.get(key); isCached {
		return cached.bytes, nil
	}
	done := make(chan struct{})
	if other, isLoading := s.loading.LoadOrStore(key, done); isLoading {
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	} else {
		defer close(done)
		defer s.loading.Delete(key)
	}
	if cached, isCached := s.cache.get(key); isCached {
		return cached.bytes, nil
	}
	loaded, err := load()
	if err == nil {
		s.cache.put(key, cacheEntry{bytes: loaded}, len(loaded))
	}
	return loaded, err
}
