package upload

import (
	"context"
	"errors"
	"time"

	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// exitDelay lets the containers of a pod, and their exit codes, go in one pack.
	exitDelay = time.Second
	// quickInterval is the least time between two flushes for exits, and the interval of a node that is about to go.
	quickInterval = 5 * time.Second
	// leavingTime is how long a node counts as about to go. One may stay cordoned for weeks.
	leavingTime = 10 * time.Minute
	// stopTime leaves the rest of the agent a part of the 10 s that a spot node gives at worst.
	stopTime = 8 * time.Second
	// scanDelay lets the tracker find the containers first, since it knows their age limits.
	scanDelay = 15 * time.Second
)

// loop is the uploader's state while the bucket is on. It belongs to one goroutine.
type loop struct {
	*Uploader
	settings *tracker.Settings
	runs     map[runKey]*run
	sender   sender
	// open takes lines. sealed is being sent, or nil.
	open, sealed *batch
	// spoolLimit is lowered after a batch proved too large to write or to send.
	spoolLimit int64
	// unsaved is true if the progress file is out of date.
	unsaved bool

	// onSince is a time from which on the bucket is known to have been on.
	onSince time.Time

	flushedAt, flushAt, leavingUntil time.Time
	// scanAt is zero once the disk has been searched for runs that have no container.
	scanAt   time.Time
	stopping bool
}

func newLoop(u *Uploader) *loop {
	now := time.Now()
	l := &loop{Uploader: u, settings: u.node.Settings.Load(), runs: map[runKey]*run{}, spoolLimit: largestSpool, flushedAt: now}
	l.sender = sender{node: u.node, cluster: u.cluster, hurry: make(chan struct{}, 1)}
	l.open = l.newBatch()
	l.flushAt, l.scanAt = now.Add(l.interval(now)), now.Add(min(scanDelay, 2*l.interval(now)))
	l.loadProgress(now)
	l.saveProgress()
	for _, c := range u.node.Index.All() {
		u.Wake(c)
	}
	return l
}

func (l *loop) run(ctx context.Context) {
	defer l.close()
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopTime, cancel) })()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil && l.settings.HasBucket() {
		l.takeInNews(ctx)
		if l.sealed == nil && (!time.Now().Before(l.flushAt) || l.open.isFull()) {
			l.flush(ctx, work)
		}
		var sent <-chan error
		wakeAt := l.flushAt
		if l.sealed != nil {
			sent, wakeAt = l.sealed.sent, l.noteUnsentIfDue()
		}
		timer.Reset(time.Until(wakeAt))
		select {
		case <-ctx.Done():
		case <-l.wake:
		case <-timer.C:
		case err := <-sent:
			l.settle(err)
		}
		l.takeInSettings()
	}
	if l.settings.HasBucket() {
		l.flushAll(work)
	}
}

// flushAll sends what has been written by now, unless ctx ends first.
func (l *loop) flushAll(ctx context.Context) {
	l.stopping = true
	l.sender.hurry <- struct{}{}
	l.awaitSent()
	for ctx.Err() == nil {
		l.takeInNews(ctx)
		complete := l.flush(ctx, ctx)
		if l.awaitSent() && complete {
			return
		}
		pause.For(ctx, firstRetry)
	}
	l.node.Report.Log.Warn("stopping with lines that are not in the bucket; the next agent sends those that are still on the node", "lag", l.Lag().Round(time.Second))
}

// awaitSent is false if the sealed batch could not be sent.
func (l *loop) awaitSent() bool {
	if l.sealed == nil {
		return true
	}
	err := <-l.sealed.sent
	l.settle(err)
	return err == nil
}

func (l *loop) interval(now time.Time) time.Duration {
	interval := l.settings.Bucket.FlushInterval.Std()
	if now.Before(l.leavingUntil) {
		return min(interval, quickInterval)
	}
	return interval
}

func (l *loop) flushBy(at time.Time) {
	if at.Before(l.flushAt) {
		l.flushAt = at
	}
}

// flushSoon keeps a node with many short jobs to a few requests a minute.
func (l *loop) flushSoon() {
	l.flushBy(time.Now().Add(max(exitDelay, time.Until(l.flushedAt.Add(quickInterval)))))
}

func (l *loop) takeInSettings() {
	next := l.node.Settings.Load()
	if next == l.settings {
		return
	}
	moved := next.HasBucket() && destinationOf(next.Bucket) != destinationOf(l.settings.Bucket)
	l.settings = next
	if moved {
		l.startOver(time.Now())
	}
	l.flushBy(l.flushedAt.Add(l.interval(time.Now())))
	l.scanAt = time.Now().Add(min(scanDelay, l.interval(time.Now()))) // A namespace may no longer be excluded.
	for key, r := range l.runs {
		if !next.Uploads(key.Container.Pod.Namespace) && len(r.inOpen)+len(r.inSealed) > 0 {
			l.discardAll()
		}
	}
}

func (l *loop) takeInNews(ctx context.Context) {
	news := l.takeNews()
	if news.leaving {
		l.leavingUntil = time.Now().Add(leavingTime)
		l.flushBy(time.Now())
	}
	for container := range news.holds {
		l.findArchived(container)
		l.flushSoon()
	}
	var woken []*run
	for c := range news.containers {
		if r := l.track(c); r != nil {
			woken = append(woken, r)
		}
	}
	for _, r := range woken {
		l.packRotated(ctx, r)
	}
	if len(news.pods) == 0 {
		return
	}
	for _, r := range l.runs {
		if news.pods[r.Container.Pod] && !r.isHold() {
			r.recordChanged = true
			l.packRotated(ctx, r) // The API server may tell of an exit before the tracker finds it.
		}
	}
}

// flush packs all that is left, and starts to send it. It reports whether nothing had to be left out. packing ends before sending does.
func (l *loop) flush(packing, sending context.Context) (complete bool) {
	now := time.Now()
	if !l.scanAt.IsZero() && now.After(l.scanAt) && l.tracker.Unreachable(0) == nil {
		l.scan()
	}
	complete = true
	for _, r := range l.smallestFirst() {
		complete = l.packAll(packing, r) && complete
		l.announce(r, now)
	}
	l.flushedAt, l.flushAt = now, now.Add(l.interval(now))
	if !complete && l.open.isFull() {
		l.flushAt = now
	}
	if err := l.seal(now, complete); err != nil {
		l.failSpool(err)
		return false
	}
	if len(l.sealed.packs) == 0 {
		l.settle(nil)
	} else {
		l.sender.start(sending, l.sealed)
	}
	return complete
}

// settle follows the end of sending.
func (l *loop) settle(err error) {
	l.sealed.sent = nil
	if errors.Is(err, errTooSlow) {
		l.spoolLimit = max(l.sealed.size()/4, smallestSpool)
	}
	if err != nil {
		l.discardAll()
		return
	}
	if l.sealed.complete {
		l.completeAt.Store(new(l.sealed.sealedAt))
		l.spoolLimit = min(2*l.spoolLimit, largestSpool)
	}
	l.closeBatch(l.sealed)
	l.sealed = nil
	for _, r := range l.runs {
		l.commit(r)
	}
	l.saveProgress()
}

func (l *loop) close() {
	l.discardAll()
	for _, r := range l.runs {
		r.pinLive(nil)
	}
	if l.settings.HasBucket() {
		l.noteUnsent()
	}
	l.sender.disconnect()
	l.completeAt.Store(nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.news = noNews()
	clear(l.dropped)
}
