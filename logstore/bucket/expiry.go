package bucket

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
)

// expiry deletes packs. It deletes only keys that ParsePackKey accepts, and the client reaches only this cluster's.
type expiry struct {
	*Store
	early map[Keep]*earlyPacks
}

// earlyPacks finds the packs of one Keep that end at their own time, and not in the order of their keys: holds, and old lines.
type earlyPacks struct {
	// listed is the time up to which all packs were looked at once.
	listed time.Time
	// due has when each slot's next such pack expires.
	due map[period]time.Time
}

func (e *expiry) run(ctx context.Context) error {
	failures := e.Refresh(ctx, e.now().Add(-pollInterval)) // Without it, the classes that are known still expire.
	for _, keep := range e.view.Load().keeps {
		failures = errors.Join(failures, e.expire(ctx, keep))
	}
	return failures
}

// life returns how long after its upload a pack expires at the latest, or zero if only its key tells.
func (e *expiry) life(keep Keep) time.Duration {
	at := time.Unix(0, 0)
	if expires := (PackKey{Keep: keep, At: at}).Expires(e.ttl); !expires.IsZero() {
		return expires.Sub(at)
	}
	return 0
}

func (e *expiry) expire(ctx context.Context, keep Keep) error {
	now := e.now()
	if life := e.life(keep); life > 0 {
		if err := e.sweep(ctx, keep, time.Time{}, now.Add(-life), nil); err != nil {
			return err
		}
	}
	if keep == (Keep{}) {
		return nil
	}
	early := e.early[keep]
	if early == nil {
		early = &earlyPacks{due: map[period]time.Time{}}
		e.early[keep] = early
	}
	for p, due := range early.due {
		if due.After(now) {
			continue
		}
		delete(early.due, p)
		if err := e.sweep(ctx, keep, p.start, p.end(), early.due); err != nil {
			early.due[p] = due
			return err
		}
	}
	if to := periodOf(now.Add(-lateness), slotLength).start; to.After(early.listed) {
		if err := e.sweep(ctx, keep, early.listed, to, early.due); err != nil {
			return err
		}
		early.listed = to
	}
	return nil
}

// sweep deletes the expired packs that were sent in a range of time. It notes in due, unless that is nil, those that will expire early.
func (e *expiry) sweep(ctx context.Context, keep Keep, from, to time.Time, due map[period]time.Time) error {
	deletions, ctx := errgroup.WithContext(ctx)
	deletions.SetLimit(sideBySide)
	life := e.life(keep)
	for pack, err := range e.packs(ctx, keep, from, to) {
		if err != nil {
			return errors.Join(deletions.Wait(), err)
		}
		expires := pack.Expires(e.ttl)
		isEarly := !expires.IsZero() && (life == 0 || expires.Before(pack.At.Add(life-slotLength)))
		if e.hasExpired(pack.PackKey) {
			deletions.Go(func() error { return e.client.Delete(ctx, pack.object.Key) })
		} else if p := periodOf(pack.At, slotLength); isEarly && due != nil {
			due[p] = earlier(due[p], expires)
		}
	}
	return deletions.Wait()
}
