// Package prune drops what a container's own limits no longer allow, and passes the slow work on to the compression workers.
package prune

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/remove"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/settings"
	"github.com/sweepd/sweepd/rotator/survey"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	retryPause = 100 * time.Millisecond
	// stampSlack allows for the coarse clock that stamps files.
	stampSlack = 20 * time.Millisecond
	// heldRecently covers the time from the kubelet's rotation of a held file until it is counted.
	heldRecently = 5 * time.Second
)

// Config is what a Pruner needs.
type Config struct {
	Settings     *settings.Current
	Surveyor     *survey.Surveyor
	Remover      *remove.Remover
	Report       telemetry.Reporter
	QueueMetrics *queue.Metrics
	// Link brings the archive's links to a container's files up to date.
	Link func(*tracker.Container, *logdir.Dir) error
	// Pin keeps the start of a flood within reach.
	Pin func(*tracker.Container, *logdir.Dir, retention.Run) error
	// Compress queues a container for the compression workers, and Wake for the monitor.
	Compress, Wake func(*tracker.Container)
	// OnUnread hears of a file that was taken from a lagging reader.
	OnUnread func(*tracker.Container)
}

// Pruner is a queue of containers to prune.
type Pruner struct {
	*queue.Queue[*tracker.Container]
	config    Config
	startedAt time.Time
	// foreign has the stems of the kubelet's files that were counted.
	foreign       tracker.Local[map[string]bool]
	warnedForeign sync.Once
}

// New returns a Pruner. The caller must call Run.
func New(config Config) *Pruner {
	p := &Pruner{config: config, startedAt: time.Now()}
	p.Queue = queue.New(queue.Options[*tracker.Container]{
		Name: string(telemetry.Prune), MaxRetryDelay: 5 * time.Second, Metrics: config.QueueMetrics,
		Handle: func(_ context.Context, c *tracker.Container) error {
			return config.Surveyor.InDir(c, func(dir *logdir.Dir) error { return p.prune(c, dir) })
		},
		OnError: func(c *tracker.Container, err error) { config.Report.Fail(telemetry.Prune, err, c.Attr()) },
	})
	return p
}

// Forget releases what is remembered of a container that is gone.
func (p *Pruner) Forget(c *tracker.Container) { p.foreign.Forget(c) }

// Schedule sets the timer for a container's next pruning. A timer cannot be taken
// back and would outlive the container, so a distant one waits for a later call.
func (p *Pruner) Schedule(c *tracker.Container) {
	at := c.State().History.PruneAt
	if wait := time.Until(at); !at.IsZero() && wait <= p.config.Settings.Load().MonitorInterval {
		p.AddAfter(c, wait)
	}
}

func (p *Pruner) prune(c *tracker.Container, dir *logdir.Dir) error {
	p.link(c, dir)
	run, err := p.config.Surveyor.Survey(c, dir)
	if err != nil {
		return err
	}
	// The workers go on trying, and meanwhile the limits are held by dropping.
	run.Compression.On = run.Compression.On && !p.config.Surveyor.CompressionFails(c)
	plan := retention.PlanRun(run)
	history := tracker.History{Bytes: logdir.Run{Rotated: run.Files.Rotated}.Size(), Oldest: run.OldestLine, PruneAt: plan.Next}
	defer p.Schedule(c)
	if p.config.Settings.Load().ObserveOnly {
		history.WouldDrop = plan.Dropped()
		c.SetHistory(history)
		return nil
	}

	if err := p.config.Pin(c, dir, run); errors.Is(err, logdir.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		p.Add(c) // The plan is out of date too, and may drop the start of a flood.
		return nil
	} else if err != nil {
		p.config.Report.Fail(telemetry.Save, err, c.Attr())
	}
	p.countForeign(c, run.Files)
	if plan.NeedsWorker() || run.Files.Unfinished {
		p.config.Compress(c)
	}
	if plan.Rotate && c.Force(telemetry.TriggerAge, run.Files.Live.Inode) {
		p.config.Wake(c)
	}
	dropped, err := p.drop(c, dir, plan.Drop)
	history.Bytes -= dropped
	c.SetHistory(history)
	if dropped > 0 && err == nil {
		p.Add(c) // To learn how far back the history reaches now.
	}
	return err
}

func (p *Pruner) link(c *tracker.Container, dir *logdir.Dir) {
	err := logdir.IgnoreGone(p.config.Link(c, dir))
	if errors.Is(err, archive.ErrUnsettled) {
		p.AddAfter(c, retryPause)
	} else if err != nil {
		p.config.Report.Fail(telemetry.Archive, err, c.Attr())
		p.AddAfter(c, p.config.Settings.Load().MonitorInterval)
	}
}

func (p *Pruner) drop(c *tracker.Container, dir *logdir.Dir, drops []retention.Drop) (bytes int64, failure error) {
	place := remove.Place{Dir: dir, Path: c.Dir, Live: c.Live}
	for _, drop := range drops {
		err := p.config.Remover.Drop(place, drop.Segment, drop.Reason)
		switch {
		case errors.Is(err, logdir.ErrChanged):
			p.AddAfter(c, retryPause)
			return bytes, failure
		case errors.Is(err, logdir.ErrStillWritten):
			p.AddAfter(c, retryPause)
		case err != nil:
			failure = cmp.Or(failure, err)
		default:
			bytes += drop.Segment.Size()
			if drop.Unread {
				p.config.OnUnread(c)
			}
		}
	}
	return bytes, failure
}

// countForeign counts the kubelet's files that are new, unless their rotation was left to it for a reader's sake.
func (p *Pruner) countForeign(c *tracker.Container, run logdir.Run) {
	known, state := p.foreign.Of(c), c.State()
	leftToKubelet := time.Since(state.HeldAt) < heldRecently
	seen := map[string]bool{}
	for _, segment := range run.Rotated {
		if !segment.Foreign {
			continue
		}
		seen[segment.Stem] = true
		foundAtStart := *known == nil && segment.Best().Modified.Before(p.startedAt.Add(-stampSlack))
		if foundAtStart || leftToKubelet || (*known)[segment.Stem] {
			continue
		}
		p.config.Report.ForeignRotations.Inc()
		p.warnedForeign.Do(func() {
			p.config.Report.Log.Warn("the kubelet rotated a log before sweepd did; make its containerLogMaxSize and "+
				"containerLogMaxFiles at least as large as sweepd's, or as the ceilings if pods raise them",
				c.Attr(), "limit", units.Size(state.Limits.MaxSize).String())
		})
	}
	*known = seen
}
