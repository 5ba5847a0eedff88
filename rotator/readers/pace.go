package readers

import (
	"cmp"
	"slices"
	"time"

	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// kubeletTurn is how long the kubelet takes to rotate a file that has reached its limit.
	kubeletTurn = tracker.KubeletInterval + 2*time.Second
	// kubeletPatience allows it a second turn, since its one worker may be compressing other containers' files.
	kubeletPatience = kubeletTurn + tracker.KubeletInterval
	// justRead is how far behind a reader may be at a rotation. One that polls then has most of an interval before its next read.
	justRead = 50 * time.Millisecond
	// A viewer that was viewerLag behind has its output buffers full for drainTime more. If its client stalled then, it would never open the next file.
	viewerLag, drainTime = 250 * time.Millisecond, 500 * time.Millisecond
	// searchWait is how long a rotation waits to learn who has just opened the file.
	searchWait = 300 * time.Millisecond
	// A reader that follows one in mostLogs of the logs is expected to follow a new one too.
	mostLogs = 3
)

// Postpones reports whether a file that is due should be left to grow. If not, BeforeRotation must follow.
func (r *Readers) Postpones(c *tracker.Container, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	l, settings, state := r.logs[c], r.node.Settings.Load(), c.State()
	if l == nil || settings.ReaderWait == 0 {
		return false
	}
	r.watches.drain(now, 0)
	r.noteOpens(l, now)
	if l.unexplained() {
		r.schedule(l, now)
	}
	if !l.restored || l.unexplained() && now.Sub(l.openedAt) < searchWait && l.unexplainedLooks == 0 {
		return true
	}
	r.sample(l, atRotation, now)
	kubeletMaxSize := cmp.Or(settings.KubeletMaxSize, settings.MaxSize)
	// The average takes seconds to reach the rate of a container that has just become loud.
	rate := max(state.Live.Rate(now), float64(state.Live.Size)/max(now.Sub(state.Live.FirstWrite), time.Second).Seconds())
	if !l.hidden.isKnown() && !r.hasUnreadyReader(l, rate, kubeletMaxSize, now) {
		l.leftToKubeletUntil = time.Time{}
		return false
	}

	if state.Live.Size < kubeletMaxSize {
		l.kubeletDueAt = now
	}
	if state.Live.Size > state.Limits.MaxSize {
		l.leftToKubeletUntil = now.Add(kubeletTurn)
		r.publish(l, now)
		r.announceLag(l, now)
		r.schedule(l, nextTick(now, time.Second))
	}
	// A kubelet that does not rotate is stood in for, at its own pace.
	if l.kubeletDueInode != state.Live.Inode {
		l.kubeletDueInode, l.kubeletDueAt = state.Live.Inode, now
	}
	return now.Sub(l.kubeletDueAt) < kubeletPatience
}

// BeforeRotation takes hold of the readers' descriptors, and leaves the next agent what it needs if this one dies.
func (r *Readers) BeforeRotation(c *tracker.Container) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l, now := r.logs[c], time.Now()
	if l == nil {
		return
	}
	l.rotatingAt = now
	r.sample(l, atRotation, now)
	if len(l.followers) == 0 {
		return
	}
	r.publish(l, now)
	r.schedule(l, now.Add(quickest))
	if dir, err := r.node.Logs.Open(c.Dir); err == nil {
		r.save(l, dir, now)
		dir.Close()
	}
}

// served returns the follower that a catch-up file would make whole, if there is just one.
func (r *Readers) served(l *log, now time.Time) *follower {
	takers := r.takers(l)
	if len(takers) > 1 {
		takers = slices.DeleteFunc(takers, func(f *follower) bool { return r.hasGivenUp(f, now) })
	}
	if len(takers) != 1 || slices.ContainsFunc(r.awaited(l, now), (*reader).takesCatchUp) {
		return nil
	}
	return takers[0]
}

// unserved returns the followers for which rotation has to wait.
func (r *Readers) unserved(l *log, now time.Time) []*follower {
	served := r.served(l, now)
	return slices.DeleteFunc(slices.Clone(l.followers), func(f *follower) bool { return f == served || r.hasGivenUp(f, now) })
}

// awaited returns the node's collectors that have yet to find a new log.
func (r *Readers) awaited(l *log, now time.Time) (awaited []*reader) {
	if now.Sub(l.container.CreatedAt) > slowestScan {
		return nil
	}
	for _, reader := range r.readers {
		isCollector := reader.established && !reader.kind.viewer && reader.isRunning() && reader.following*mostLogs >= len(r.logs)
		if isCollector && reader.since.Before(l.container.CreatedAt) && l.followerOf(reader) == nil {
			awaited = append(awaited, reader)
		}
	}
	return awaited
}

// hasUnreadyReader reports whether a rotation now could cost a reader lines that the kubelet's would not.
func (r *Readers) hasUnreadyReader(l *log, rate float64, kubeletMaxSize int64, now time.Time) bool {
	if awaited := r.awaited(l, now); len(awaited) > 0 {
		isOnlyCollector := len(awaited) == 1 && len(r.takers(l)) == 0
		if !isOnlyCollector || !awaited[0].takesCatchUp() || !r.node.Settings.Load().CatchUp {
			return true
		}
	}
	// The kubelet would take the next file before a reader that scans has found it.
	fillsFast := rate*slowestScan.Seconds() > float64(min(kubeletMaxSize, l.container.State().Limits.MaxSize))
	return slices.ContainsFunc(r.unserved(l, now), func(f *follower) bool {
		isSlow := !f.reader.quick || f.reader.kind.scans || now.Before(f.reader.unfitUntil)
		isDraining := f.reader.kind.viewer && now.Sub(f.farBehindAt) < drainTime
		return !f.attached || float64(l.unread(f)) > rate*justRead.Seconds() || isDraining || isSlow && fillsFast
	})
}
