package monitor

import (
	"errors"
	"io/fs"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// quietChecks is how many checks must find no growth before a container goes
	// back to a watch. Both ways then cost about the same.
	quietChecks = 8
	// silentPause is the least pause for a silent container that stays on a timer.
	silentPause = 50 * time.Millisecond
	// pruneInterval is the least time between two requests for room.
	pruneInterval = 100 * time.Millisecond
)

// polling is the monitor's own data on a container that is on a timer.
type polling struct {
	// A check is due by latest. Making it from earliest on lets many share one wake-up.
	earliest, latest time.Time
	// since is when it was put on the timer.
	since     time.Time
	unchanged int
	respite   respite
	// countedTo is how much of a wait for a reader the metric has.
	countedTo time.Time
	// pruneAt is when the last request for room is carried out.
	pruneAt         time.Time
	soughtSuccessor bool
}

func (p *polling) checkAfter(wait time.Duration, now time.Time) {
	p.earliest, p.latest = now.Add(wait*2/3), now.Add(wait)
}

// checker makes one check of a live file.
type checker struct {
	config Config
	// watch puts inotify on a directory, and reports whether that worked.
	watch func(dir string) bool
	churn *churn
	// warnedIrregular keeps a Docker node, where every log is a symlink, to one warning.
	warnedIrregular bool
}

// check passes the container on to the reopen workers or to a watch, or returns when to check again.
func (k *checker) check(c *tracker.Container, p *polling, now time.Time) (wait time.Duration, again bool) {
	p.respite = respite{}
	before := c.State()
	if before.Phase == tracker.Gone {
		k.config.Readers.Observe(c, logdir.File{}, now)
	}
	if before.Phase == tracker.Gone || before.Phase == tracker.Rotating {
		return 0, false
	}
	// The watch comes before the last check, so that no write falls between them.
	watched := p.unchanged >= quietChecks && k.watch(c.Dir)
	file, err := k.config.Logs.Peek(c.File)
	now = time.Now() // A flood must not seem to begin before its first line, or the file before is saved as its start.
	state := k.observe(c, p, before, file, now)
	irregular := errors.Is(err, logdir.ErrNotRegular)
	if irregular {
		k.warnIrregular(c)
	}

	pace := pace{limit: state.Limits.MaxSize, rate: state.Live.Burst, reopens: k.config.Times.Recent()}
	k.config.Readers.Observe(c, file, now)
	pace.awaitsRead = state.Reading.AwaitsRead
	wait = pace.checkIn(file.Size)

	trigger := triggerOf(state, pace)
	absent := errors.Is(err, fs.ErrNotExist)
	needsMending := absent && state.Phase != tracker.Fileless || err != nil && !absent && !irregular && state.MayRun()
	switch {
	case k.config.Settings.Load().ObserveOnly:
		wait = max(wait, silentPause)
	case trigger == telemetry.TriggerSize && k.postpones(c, p, state, pace, now):
		if !state.NeedsInspection(now) {
			k.makeRoom(c, p, state, now)
			return postponedPause(now.Sub(c.State().PostponedSince)), true
		}
		return k.handOver(c, telemetry.TriggerNone, now)
	case trigger != telemetry.TriggerNone || needsMending || state.NeedsInspection(now):
		return k.handOver(c, trigger, now)
	default:
		k.makeRoom(c, p, state, now)
	}
	c.Postpone(false, now)
	if p.unchanged > quietChecks {
		return max(wait, silentPause), !watched && state.MayRun() && !irregular
	}
	// One that has just begun to write has no rate yet, and another's removal could hide its flood.
	isSteady := now.Sub(p.since) > longestPause
	if isSteady && p.unchanged == 0 && trigger == telemetry.TriggerNone && state.InspectAt.IsZero() {
		pace.rate = state.Live.HighRate(now)
		p.respite = k.churn.respiteFor(pace, file.Size, now)
	}
	return wait, true
}

func (k *checker) observe(c *tracker.Container, p *polling, before tracker.State, file logdir.File, now time.Time) tracker.State {
	state, growth := c.Observe(file, now)
	if growth > 0 {
		k.config.Budget.Grew(growth)
	}
	if state.Flood.Loud && !before.Flood.IsLoud(now) && growth > 0 {
		k.config.Floods.Announce(c)
	}
	if !before.Live.Differs(file) {
		p.unchanged++
		k.seekSuccessor(c, p)
		return state
	}
	p.unchanged = 0
	if file.Inode != before.Live.Inode || before.Live.Size == 0 && state.Limits.MaxAge > 0 {
		k.config.Prune(c)
	}
	return state
}

// triggerOf returns why the file should be rotated now, if it should.
func triggerOf(state tracker.State, pace pace) telemetry.Trigger {
	switch {
	case !state.MayRun() || state.Live.Size == 0:
		return telemetry.TriggerNone
	case state.Live.Size >= pace.rotateAt():
		return telemetry.TriggerSize
	}
	return state.Trigger
}

// postpones reports whether a due file is left to grow for a reader. Age, the node's budget and the pod's storage limit come first.
func (k *checker) postpones(c *tracker.Container, p *polling, state tracker.State, pace pace, now time.Time) bool {
	if state.Phase == tracker.Postponed {
		k.config.Report.ReaderWait.Add(now.Sub(p.countedTo).Seconds())
	}
	p.countedTo = now
	pace.rate = state.Live.HighRate(now)
	risksEviction := state.StorageBound && state.Live.Size >= pace.forcedAt(state.Limits.Total())
	if state.Trigger != telemetry.TriggerNone || risksEviction || !k.config.Readers.Postpones(c, now) {
		return false
	}
	c.Postpone(true, now)
	return true
}

func (k *checker) handOver(c *tracker.Container, trigger telemetry.Trigger, now time.Time) (time.Duration, bool) {
	if c.BeginRotation(trigger, now) {
		k.config.Reopener.Add(c)
	}
	return 0, false
}

// makeRoom has the container pruned if its live file is about to pass the total.
func (k *checker) makeRoom(c *tracker.Container, p *polling, state tracker.State, now time.Time) {
	total := state.Limits.Total() - state.Reading.CatchUpBytes
	soon := state.Live.Size + retention.Growth(state.Live.HighRate(now), state.Limits, retention.MakeRoomAhead)
	if state.Phase != tracker.Postponed {
		soon = min(soon, max(state.Live.Size, state.Limits.MaxSize*9/10)) // Pruning has left that much.
	}
	if p.unchanged > 0 || state.History.Bytes == 0 || state.History.Bytes+soon <= total {
		return
	}
	if !now.Before(p.pruneAt) {
		p.pruneAt = now.Add(max(pruneInterval-now.Sub(p.pruneAt), 0))
		k.config.PruneAfter(c, p.pruneAt.Sub(now))
	}
}

// seekSuccessor finds a restarted container while its directory has no watch.
func (k *checker) seekSuccessor(c *tracker.Container, p *polling) {
	attempt, numbered := logdir.Attempt(c.Live)
	if !numbered || p.soughtSuccessor {
		return
	}
	next := logdir.LiveName(attempt + 1)
	if _, err := k.config.Logs.Peek(c.Dir + "/" + next); err != nil {
		return
	}
	p.soughtSuccessor = true
	if writer := k.config.Index.Writer(c.Dir, next); writer == nil || writer.CreatedAt.Before(c.CreatedAt) {
		k.config.Tracker.FindWriter(c.Dir, next)
	}
}

func (k *checker) warnIrregular(c *tracker.Container) {
	if !k.warnedIrregular {
		k.warnedIrregular = true
		k.config.Report.Log.Warn("leaving alone logs that are symlinks or special files, such as this one; with cri-dockerd, Docker rotates them", c.Attr())
	}
}
