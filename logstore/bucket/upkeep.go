package bucket

import (
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval = 15 * time.Second
	// upkeepInterval is stretched at random, so that replicas seldom write the same catalog.
	upkeepInterval = 30 * time.Second
	// handover is how long a catalog outlives the one that replaces it, so that all replicas have listed that.
	handover = 5 * time.Minute
	// maxUnwritten is how long a slot is kept while its catalog cannot be written.
	maxUnwritten = time.Hour
	// stepTimeout ends a step whose connection has stalled. The next goes on from there.
	stepTimeout = 45 * time.Minute
)

// Run follows the new packs, writes the catalogs and deletes what has expired, until the context ends.
func (s *Store) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	every := func(interval time.Duration, jitter float64, failure string, step func(context.Context) error) {
		loops.Go(func() {
			wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
				stepping, cancel := context.WithTimeout(ctx, stepTimeout)
				defer cancel()
				if err := step(stepping); err != nil && ctx.Err() == nil {
					s.log.Warn(failure, "err", err)
				}
			}, interval, jitter, true)
		})
	}
	every(pollInterval, 0, "could not read the bucket's newest packs", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, MaxDelay)
		defer cancel()
		return s.Refresh(ctx, s.now().Add(-pollInterval/2))
	})
	every(upkeepInterval, 1, "could not write the bucket's catalogs", s.Maintain)
	expiry := &expiry{Store: s, early: map[Keep]*earlyPacks{}}
	every(2*upkeepInterval, 0.5, "could not delete the bucket's expired packs", expiry.run)
}

// Maintain writes the catalogs that are due, and removes those that are no longer needed.
func (s *Store) Maintain(ctx context.Context) error {
	if err := s.Refresh(ctx, s.now().Add(-pollInterval)); err != nil {
		return err
	}
	var failures error
	for _, keep := range s.view.Load().keeps {
		failures = errors.Join(failures, s.closeSlots(ctx, keep), s.catchUp(ctx, keep), s.closeHoursAndDays(ctx, keep))
	}
	// Most queries need the heads of the last day's catalogs. A failure shows in them.
	_ = s.each(ctx, s.now().Add(-dayLength), func(source, *table) error { return nil })
	return errors.Join(failures, s.removeCatalogs(ctx))
}

// withClass runs work under the lock, unless the class is gone or has yet to be read.
func (s *Store) withClass(ctx context.Context, keep Keep, work func(*class) error) error {
	return s.locked(ctx, func() error {
		defer s.publish()
		if c := s.classes[keep]; c != nil && !c.from.IsZero() {
			return work(c)
		}
		return nil
	})
}

// closeSlots stores the slots that have all their packs.
func (s *Store) closeSlots(ctx context.Context, keep Keep) error {
	for {
		var p period
		var tables []*table
		err := s.withClass(ctx, keep, func(c *class) error {
			first := periodOf(c.from, slotLength)
			// The last whole listing must have come after its last pack.
			if !first.isClosed(s.listed) {
				return nil
			}
			p = first
			if _, isCovered := c.catalogs.covering(p.start); !isCovered && c.slots[p] != nil {
				tables = c.slots[p].tables()
			}
			return nil
		})
		if err != nil || p.length == 0 {
			return err
		}
		failure := s.store(ctx, keep, p, tables, "")
		if failure != nil && s.now().Sub(p.start) < maxUnwritten {
			return failure
		}
		err = s.withClass(ctx, keep, func(c *class) error {
			if failure != nil {
				c.missing = earlier(c.missing, p.start)
			}
			delete(c.slots, p)
			c.from = p.end()
			return nil
		})
		if err != nil {
			return err
		}
	}
}

// catchUp writes the catalogs that were lost, or were due while no replica ran.
func (s *Store) catchUp(ctx context.Context, keep Keep) error {
	for {
		var known catalogs
		var missing, to time.Time
		err := s.withClass(ctx, keep, func(c *class) error {
			known, missing, to = maps.Clone(c.catalogs), c.missing, c.from
			return nil
		})
		if err != nil || missing.IsZero() {
			return err
		}
		first, err := s.firstUncataloged(ctx, keep, known, missing, to)
		if err != nil {
			return err
		}
		var next time.Time
		if !first.IsZero() {
			p := periodOf(first, time.Hour)
			if !p.isClosed(s.now()) {
				p = periodOf(first, slotLength)
			}
			if next, err = p.end(), s.build(ctx, keep, known, p); err != nil {
				return err
			}
		}
		err = s.withClass(ctx, keep, func(c *class) error {
			if c.missing.Equal(missing) { // Otherwise an earlier one was lost meanwhile.
				c.missing = next
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}

func (s *Store) closeHoursAndDays(ctx context.Context, keep Keep) error {
	now := s.now()
	lastHour := periodOf(now.Add(-lateness-time.Hour), time.Hour)
	var known catalogs
	due := map[period]bool{}
	err := s.withClass(ctx, keep, func(c *class) error {
		if c.missing.IsZero() {
			known, due[lastHour] = maps.Clone(c.catalogs), c.checked.Before(lastHour.end())
		}
		return nil
	})
	if err != nil || known == nil {
		return err
	}
	for p := range known {
		due[periodOf(p.start, time.Hour)] = due[periodOf(p.start, time.Hour)] || p.length == slotLength
	}
	for hour, isDue := range due {
		if _, exists := known[hour]; isDue && !exists && hour.isClosed(now) {
			if err := s.build(ctx, keep, known, hour); err != nil {
				return err
			}
		}
	}
	err = s.withClass(ctx, keep, func(c *class) error {
		known, c.checked = maps.Clone(c.catalogs), lastHour.end()
		return nil
	})
	days := map[period]bool{}
	for p := range known {
		if day := periodOf(p.start, dayLength); err == nil && !days[day] && day.isClosed(now) && !known.hasDay(day) {
			days[day] = true
			err = s.storeMerged(ctx, keep, day, nil, known.hoursOf(day), podRows)
		}
	}
	return err
}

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

// removeCatalogs deletes those that have expired, are damaged, or were replaced a while ago.
func (s *Store) removeCatalogs(ctx context.Context) error {
	var unneeded []catalog
	err := s.locked(ctx, func() error {
		defer s.publish()
		isSettled := func(c catalog, exists bool) bool { return exists && s.now().Sub(c.written) >= handover }
		s.replaced = slices.DeleteFunc(s.replaced, func(replaced catalog) bool {
			var best catalog
			var exists bool
			if c := s.classes[replaced.keep]; c != nil {
				best, exists = c.catalogs[replaced.period]
			}
			goes := isSettled(best, exists) || s.isDamaged(replaced.key()) || s.hasExpired(replaced.lastPack())
			if goes {
				unneeded = append(unneeded, replaced)
			}
			return goes
		})
		for _, c := range s.classes {
			for p, stored := range c.catalogs {
				hour, exists := c.catalogs[periodOf(p.start, time.Hour)]
				if p.length == slotLength && isSettled(hour, exists) || s.hasExpired(stored.lastPack()) {
					unneeded = append(unneeded, stored)
					delete(c.catalogs, p)
				}
			}
		}
		return nil
	})
	for _, c := range unneeded {
		if err == nil {
			err = s.client.Delete(ctx, c.key())
		}
	}
	return err
}
