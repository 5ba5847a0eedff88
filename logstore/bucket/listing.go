package bucket

import (
	"context"
	"errors"
	"iter"
	"time"
)

var errForeign = errors.New("sweepd writes no such key")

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
