package bucket

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// listInterval is how often the catalogs and all recent packs are listed. In between, a large cluster's listing
	// goes back only as far as an upload usually takes.
	listInterval = time.Minute
	usualDelay   = 10 * time.Second
	listPage     = 1000
	// sideBySide is how many footers are fetched at once.
	sideBySide = 32
)

var errForeign = errors.New("sweepd writes no such key")

// class is what is known of one Keep's packs.
type class struct {
	keep     Keep
	catalogs catalogs
	// slots have the packs from that time on. Earlier ones are in catalogs, or else missing is at or before the first that is not.
	slots         map[period]*slot
	from, missing time.Time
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
		work.Go(func() error { return s.refreshClass(ctx, c, now, whole) })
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

func (s *Store) refreshClass(ctx context.Context, c *class, now time.Time, whole bool) (err error) {
	if c.from.IsZero() {
		from := periodOf(now.Add(-MaxDelay-slotLength), slotLength).start
		if c.missing, err = s.firstUncataloged(ctx, c.keep, c.catalogs, time.Time{}, from); err != nil {
			return err
		}
		c.from, whole = from, true
	}
	seen := 0
	for _, slot := range c.slots {
		seen += len(slot.seen)
	}
	from := c.from
	if !whole && seen >= listPage {
		from = later(from, s.refreshed.Add(-usualDelay))
	}
	return s.readFooters(ctx, s.packs(ctx, c.keep, from, time.Time{}), func(key PackKey) *slot {
		if _, isCovered := c.catalogs.covering(key.At); isCovered {
			return nil
		}
		p := periodOf(key.At, slotLength)
		if c.slots[p] == nil {
			c.slots[p] = newSlot()
		}
		return c.slots[p]
	})
}

// firstUncataloged returns the time of the first pack in a range that no catalog covers, or zero.
func (s *Store) firstUncataloged(ctx context.Context, keep Keep, known catalogs, from, to time.Time) (time.Time, error) {
	for from.Before(to) {
		if c, isCovered := known.covering(from); isCovered {
			from = c.end()
			continue
		}
		var first time.Time
		for pack, err := range s.packs(ctx, keep, from, to) {
			if err != nil {
				return time.Time{}, err
			}
			if !s.hasExpired(pack.PackKey) {
				first = pack.At
				break
			}
		}
		if _, isCovered := known.covering(first); first.IsZero() || !isCovered {
			return first, nil
		}
		from = first
	}
	return time.Time{}, nil
}

// list is Client.List that goes on after a failure that may pass.
func (s *Store) list(ctx context.Context, prefix, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		for try := 1; ; try++ {
			var failure error
			for object, err := range s.client.List(ctx, prefix, after) {
				if failure = err; err != nil || !yield(object, nil) {
					break
				}
				after, try = object.Key, 1
			}
			if failure == nil {
				return
			}
			if try == attempts || ctx.Err() != nil {
				yield(Object{}, failure)
				return
			}
		}
	}
}

type listedPack struct {
	PackKey
	object Object
}

// packs yields those that were sent in a range of time, oldest first. Either end may be zero. An error ends it.
func (s *Store) packs(ctx context.Context, keep Keep, from, to time.Time) iter.Seq2[listedPack, error] {
	after := ""
	if !from.IsZero() {
		after = keep.HourPrefix(from) + from.UTC().Format(stampLayout)
	}
	return func(yield func(listedPack, error) bool) {
		for object, err := range s.list(ctx, keep.Prefix(), after) {
			key, isPack := ParsePackKey(object.Key)
			switch {
			case err != nil:
				yield(listedPack{}, err)
				return
			case !isPack || !isName(key.Node) || !isName(key.ID):
				s.name(object.Key, errForeign)
			case !to.IsZero() && !key.At.Before(to) || !yield(listedPack{key, object}, nil):
				return
			}
		}
	}
}

// readFooters adds each pack to its slot, unless that is nil or has it. What was read stays, also after an error.
func (s *Store) readFooters(ctx context.Context, packs iter.Seq2[listedPack, error], slotOf func(PackKey) *slot) error {
	// One footer is decoded at a time, since a hostile one can take megabytes.
	var mu sync.Mutex
	touched := map[*slot]bool{}
	work, working := errgroup.WithContext(ctx)
	work.SetLimit(sideBySide)
	var failure error
	for pack, err := range packs {
		if failure = err; err != nil || working.Err() != nil {
			break
		}
		mu.Lock()
		to := slotOf(pack.PackKey)
		isNew := to != nil && !to.seen[pack.object.Key] && !s.hasExpired(pack.PackKey)
		mu.Unlock()
		if to != nil {
			touched[to] = true // An earlier flush may have failed.
		}
		if isNew {
			work.Go(func() error { return s.readFooter(working, pack, to, &mu) })
		}
	}
	if err := work.Wait(); failure == nil {
		failure = err
	}
	for slot := range touched {
		failure = errors.Join(failure, slot.flush(context.WithoutCancel(ctx)))
	}
	return errors.Join(failure, ctx.Err())
}

func (s *Store) readFooter(ctx context.Context, pack listedPack, to *slot, mu *sync.Mutex) error {
	key := pack.object.Key
	end := objectEnd{ctx: ctx, client: s.client, key: key}
	size := pack.object.Size
	var err error
	if size <= MaxPack {
		err = retry(ctx, func(ctx context.Context) (err error) {
			end.tail, size, err = s.client.Tail(ctx, key, usualFooter)
			return err
		})
	}
	mu.Lock()
	defer mu.Unlock()
	var footer *Footer
	if err == nil {
		err = retry(ctx, func(ctx context.Context) (err error) {
			end.ctx, end.tailOffset = ctx, size-int64(len(end.tail))
			footer, err = ReadFooter(end, size)
			return err
		})
	}
	switch {
	case err == nil:
		to.add(pack.PackKey, footer)
	case errors.Is(err, ErrDamaged) || Code(err) == "InvalidObjectState":
		s.name(key, err)
		to.skip(pack.PackKey, &fs.PathError{Op: "skipped", Path: s.client.URL(key), Err: err})
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	to.seen[key] = true
	return to.flushIfFull(context.WithoutCancel(ctx))
}
