package bucket

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"time"
)

// build writes the catalog of a slot or an hour. It reads the footers of each slot whose own catalog is absent, or lacks late packs.
func (s *Store) build(ctx context.Context, keep Keep, known catalogs, whole period) error {
	counts := map[period]int{}
	for pack, err := range s.packs(ctx, keep, whole.start, whole.end()) {
		if err != nil {
			return err
		}
		if !s.hasExpired(pack.PackKey) {
			counts[periodOf(pack.At, slotLength)]++
		}
	}
	var tables []*table
	var used []catalog
	for p, count := range counts {
		if c, exists := known[p]; exists && c.packs >= count {
			used = append(used, c)
			continue
		}
		again := newSlot()
		if err := s.readFooters(ctx, s.packs(ctx, keep, p.start, p.end()), func(PackKey) *slot { return again }); err != nil {
			return err
		}
		merged, err := mergeTables(ctx, again.tables(), "")
		if err != nil {
			return err
		}
		tables = append(tables, merged)
	}
	return s.storeMerged(ctx, keep, whole, tables, used, "")
}

// storeMerged is store for catalogs too.
func (s *Store) storeMerged(ctx context.Context, keep Keep, p period, tables []*table, stored []catalog, prefix string) error {
	for _, c := range stored {
		t, err := s.open(ctx, c, true)
		if err != nil {
			return s.blame(c, err)
		}
		tables = append(tables, t)
	}
	err := s.store(ctx, keep, p, tables, prefix)
	if !errors.Is(err, errBadCatalog) && !errors.Is(err, ErrTooShort) {
		return err
	}
	// Find which it was.
	for i, c := range stored {
		if _, err := mergeTables(ctx, tables[len(tables)-len(stored)+i:][:1], prefix); err != nil {
			return s.blame(c, err)
		}
	}
	return err
}

// store writes the rows of the tables whose keys have the prefix as a catalog, unless they have no pack.
func (s *Store) store(ctx context.Context, keep Keep, p period, tables []*table, prefix string) error {
	if !slices.ContainsFunc(tables, func(t *table) bool { return t.packs > 0 }) {
		return nil
	}
	merged, err := mergeTables(ctx, tables, prefix)
	if err != nil {
		return err
	}
	written := newCatalog(keep, p, merged.coverage)
	if err := s.client.Put(ctx, written.key(), io.NewSectionReader(merged.file, 0, merged.size), merged.size); err != nil {
		return err
	}
	written.written = s.now()
	return s.withClass(ctx, keep, func(c *class) error {
		if other, exists := c.catalogs[p]; !exists || written.isBetter(other) {
			c.catalogs[p] = written
		}
		return nil
	})
}

// StoreFooters writes the catalog of an hour or of five minutes from footers that are at hand, as those of a generated history are.
func (s *Store) StoreFooters(ctx context.Context, keep Keep, start time.Time, length time.Duration, footers iter.Seq2[PackKey, *Footer]) error {
	var b builder
	for key, footer := range footers {
		b.add(key, footer)
		if err := b.flushIfFull(ctx); err != nil {
			return err
		}
	}
	if err := b.flush(ctx); err != nil {
		return err
	}
	return s.store(ctx, keep, periodOf(start, length), b.tables(), "")
}
