package bucket

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// listInterval is how often the catalogs and all recent packs are listed. A refresh of more than
	// listPage recent packs goes back only as far as an upload usually takes.
	listInterval = time.Minute
	usualDelay   = 10 * time.Second
	listPage     = 1000
)

// class is what is known of one Keep's packs.
type class struct {
	keep     Keep
	catalogs catalogs
	// slots have the packs from that time on. Earlier ones are in catalogs, or else missing is at or before the first that is not.
	slots         map[period]*slot
	from, missing time.Time
	// refreshed is when its newest packs were last listed, and listed when all those of its slots were.
	refreshed, listed time.Time
	// checked is the end of the last hour that was searched for late packs.
	checked time.Time
}

// slot is a period that may still get packs. Each replica reads their footers for itself.
type slot struct {
	builder
	// seen has their keys.
	seen map[string]bool
}

func newSlot() *slot { return &slot{seen: map[string]bool{}} }

// Refresh returns once queries see the packs that had arrived by that time.
func (s *Store) Refresh(ctx context.Context, since time.Time) error {
	return s.locked(ctx, func() error {
		if s.refreshed.After(since) && !s.stale.Load() {
			return s.refreshErr
		}
		defer s.publish()
		began := s.now()
		err := s.refresh(ctx, began)
		if err != nil {
			s.listed = time.Time{}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		s.refreshed, s.refreshErr = began, err
		return err
	})
}

func (s *Store) refresh(ctx context.Context, now time.Time) error {
	var folders []string
	err := retry(ctx, func(ctx context.Context) (err error) {
		folders, err = s.client.Folders(ctx, PacksPrefix)
		return err
	})
	if err != nil {
		return err
	}
	whole := s.stale.Swap(false) || now.Sub(s.listed) >= listInterval
	var found map[Keep]catalogs
	if whole {
		if found, err = s.listCatalogs(ctx); err != nil {
			return err
		}
		s.listed = now
	}
	keeps := slices.Collect(maps.Keys(found))
	for _, folder := range folders {
		if keep, ok := ParseKeep(folder); ok {
			keeps = append(keeps, keep)
		} else {
			s.name(PacksPrefix+folder+"/", errForeign)
		}
	}
	maps.DeleteFunc(s.classes, func(keep Keep, _ *class) bool { return whole && !slices.Contains(keeps, keep) })

	var work errgroup.Group
	work.SetLimit(4)
	for _, keep := range keeps {
		if _, isKnown := s.classes[keep]; !isKnown {
			s.classes[keep] = &class{keep: keep, catalogs: catalogs{}, slots: map[period]*slot{}}
		}
	}
	for keep, c := range s.classes {
		if whole {
			s.setCatalogs(c, found[keep])
		}
		work.Go(func() error { return s.refreshClass(ctx, c, now) })
	}
	return work.Wait()
}

// listCatalogs returns the best of each period, and notes the others.
func (s *Store) listCatalogs(ctx context.Context) (map[Keep]catalogs, error) {
	found := map[Keep]catalogs{}
	s.replaced = nil
	for object, err := range s.list(ctx, catalogsPrefix, "") {
		if err != nil {
			return nil, err
		}
		c, ok := parseCatalog(object)
		if !ok {
			s.name(object.Key, errForeign)
			continue
		}
		if found[c.keep] == nil {
			found[c.keep] = catalogs{}
		}
		best, isTaken := found[c.keep][c.period]
		switch {
		case s.isDamaged(object.Key) || isTaken && best.isBetter(c):
			s.replaced = append(s.replaced, c)
			continue
		case isTaken:
			s.replaced = append(s.replaced, best)
		}
		found[c.keep][c.period] = c
	}
	return found, nil
}

// setCatalogs notices those that have gone before their time.
func (s *Store) setCatalogs(c *class, listed catalogs) {
	for _, known := range c.catalogs {
		covering, isCovered := listed.covering(known.start)
		isLost := known.length != dayLength && (!isCovered || covering.length < known.length)
		if isLost && known.start.Before(c.from) && !s.hasExpired(known.lastPack()) {
			c.missing = earlier(c.missing, known.start)
		}
	}
	clear(c.catalogs)
	maps.Copy(c.catalogs, listed)
}

func (s *Store) refreshClass(ctx context.Context, c *class, now time.Time) (err error) {
	if c.from.IsZero() {
		from := periodOf(now.Add(-MaxDelay-slotLength), slotLength).start
		if c.missing, err = s.firstUncataloged(ctx, c.keep, c.catalogs, time.Time{}, from); err != nil {
			return err
		}
		c.from = from
	}
	seen := 0
	for _, slot := range c.slots {
		seen += len(slot.seen)
	}
	from := c.from
	if seen >= listPage {
		from = later(from, c.refreshed.Add(-usualDelay))
	}
	if err := s.readFooters(ctx, s.packs(ctx, c.keep, from, time.Time{}), c.slotOf); err != nil {
		return err
	}
	if c.refreshed = now; from.Equal(c.from) {
		c.listed = now
	}
	return nil
}

// slotOf returns nil for a pack that is the catalogs' business.
func (c *class) slotOf(key PackKey) *slot {
	if _, isCovered := c.catalogs.covering(key.At); isCovered || key.At.Before(c.from) {
		return nil
	}
	p := periodOf(key.At, slotLength)
	if c.slots[p] == nil {
		c.slots[p] = newSlot()
	}
	return c.slots[p]
}

// FindSlow reads the packs whose upload took so long that a refresh has passed them by. A large
// cluster's listing takes many seconds, so queries get their turn between its pages.
func (s *Store) FindSlow(ctx context.Context) (failures error) {
	for _, keep := range s.view.Load().keeps {
		failures = errors.Join(failures, s.findSlow(ctx, keep))
	}
	return failures
}

func (s *Store) findSlow(ctx context.Context, keep Keep) error {
	began := s.now()
	var from time.Time
	err := s.withClass(ctx, keep, func(c *class) error {
		if began.Sub(c.listed) >= listInterval {
			from = c.from
		}
		return nil
	})
	if err != nil || from.IsZero() {
		return err
	}
	var page []listedPack
	readPage := func(c *class) error {
		defer func() { page = page[:0] }()
		return s.readFooters(ctx, func(yield func(listedPack, error) bool) {
			for _, pack := range page {
				if !yield(pack, nil) {
					return
				}
			}
		}, c.slotOf)
	}
	for pack, err := range s.packs(ctx, keep, from, time.Time{}) {
		if page = append(page, pack); err == nil && len(page) >= listPage {
			err = s.withClass(ctx, keep, readPage)
		}
		if err != nil {
			return err
		}
	}
	return s.withClass(ctx, keep, func(c *class) error {
		err := readPage(c)
		if err == nil {
			c.listed = later(c.listed, began)
		}
		return err
	})
}
