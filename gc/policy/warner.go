package policy

import (
	"hash/maphash"
	"log/slog"
	"sync"

	"github.com/sweepd/sweepd/gc"
)

// maxWarned bounds the warner's memory. Past it, an object may be warned of again.
const maxWarned = 1 << 16

// warner tells of each object's bad keys once, however many features read it, and however often.
type warner struct {
	deleter *gc.Deleter
	log     *slog.Logger

	mu     sync.Mutex
	seed   maphash.Seed
	warned map[uint64]bool
}

func newWarner(deleter *gc.Deleter, log *slog.Logger) *warner {
	return &warner{deleter: deleter, log: log, seed: maphash.MakeSeed(), warned: map[uint64]bool{}}
}

func (w *warner) warn(o Object) {
	if o.Terminating || w.deleter.Protection(o.Object) == ReasonExcluded || !w.isFirst(o) {
		return
	}
	w.log.Warn("an object has bad keys, so it is kept", "kind", o.Kind, "name", o.String(), "problem", o.BadKeys)
	message := "sweepd keeps this " + o.Kind + ", since " + o.BadKeys
	w.deleter.Record(gc.Event{Object: o.Object, Warning: true, Reason: "InvalidKeys", Message: message})
}

func (w *warner) isFirst(o Object) bool {
	id := maphash.Comparable(w.seed, [...]string{string(o.UID), o.BadKeys})
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.warned[id] {
		return false
	}
	if len(w.warned) >= maxWarned {
		clear(w.warned)
	}
	w.warned[id] = true
	return true
}
