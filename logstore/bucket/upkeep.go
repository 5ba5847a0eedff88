package bucket

import (
	"context"
	"errors"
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

// Run follows the new packs, writes the catalogs and word tables, and deletes what has expired, until the context ends.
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
	every(upkeepInterval, 1, "could not write the bucket's word tables", s.IndexWords)
	expiry := &expiry{Store: s, early: map[Keep]*earlyPacks{}}
	every(2*upkeepInterval, 0.5, "could not delete the bucket's expired packs", expiry.run)
	every(pollInterval, 0, "could not list the bucket's recent packs", s.FindSlow)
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
			if !first.isClosed(c.listed) {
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
