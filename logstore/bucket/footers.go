package bucket

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"sync"

	"golang.org/x/sync/errgroup"
)

// sideBySide is how many footers are fetched at once.
const sideBySide = 32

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
	case isUnreadable(err):
		s.name(key, err)
		to.skip(pack.PackKey, &fs.PathError{Op: "skipped", Path: s.client.URL(key), Err: err})
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	to.seen[key] = true
	return to.flushIfFull(context.WithoutCancel(ctx))
}

// isUnreadable reports whether the fault lies in the object: it is damaged, in cold storage, or encrypted with its writer's own key.
func isUnreadable(err error) bool {
	return errors.Is(err, ErrDamaged) || Code(err) == "InvalidObjectState" || Code(err) == "InvalidRequest"
}
