package rotator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/archiver"
	"github.com/sweepd/sweepd/rotator/budget"
	"github.com/sweepd/sweepd/rotator/compress"
	"github.com/sweepd/sweepd/rotator/evidence"
	"github.com/sweepd/sweepd/rotator/monitor"
	"github.com/sweepd/sweepd/rotator/prune"
	"github.com/sweepd/sweepd/rotator/readers"
	"github.com/sweepd/sweepd/rotator/remove"
	"github.com/sweepd/sweepd/rotator/reopen"
	"github.com/sweepd/sweepd/rotator/settings"
	"github.com/sweepd/sweepd/rotator/survey"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// slowWorkFactor is how much longer than other work compressing may take: the kubelet can leave files of gigabytes.
const slowWorkFactor = 10

// parts are a Rotator's, and the methods here are all that passes between them.
type parts struct {
	logs     logdir.Root
	settings settings.Current
	index    tracker.Index

	tracker     *tracker.Tracker
	monitor     *monitor.Monitor
	readers     *readers.Readers
	announcer   *readers.Announcer
	reopener    *reopen.Workers
	archiver    *archiver.Archiver
	surveyor    *survey.Surveyor
	pruner      *prune.Pruner
	compressors *compress.Workers
	ledger      *budget.Ledger
	budget      *budget.Budget
	floods      *evidence.Floods
	holds       *evidence.Holds
}

func newParts(client *cri.Client, logs logdir.Root, queueMetrics *queue.Metrics, report telemetry.Reporter) *parts {
	p := &parts{logs: logs}
	current, index := &p.settings, &p.index
	remover := remove.New(current, report)
	compressor := compress.NewCompressor(logs, index, current, report.Metrics)
	reopenTimes := &reopen.Times{}

	p.surveyor = survey.New(logs, current)
	p.ledger = budget.NewLedger(logs, index)
	p.announcer = readers.NewAnnouncer(report)
	p.readers = readers.New(logs, current, report.Log, p.announcer.Unread)
	p.tracker = tracker.New(tracker.Config{
		Runtime: client, Logs: logs, Index: index, Settings: current, Report: report,
		OnChange: p.containerChanged, OnGone: p.containerGone,
	})
	p.budget = budget.New(budget.Config{
		Logs: logs, Index: index, Ledger: p.ledger, Settings: current, Remover: remover, Report: report,
		OnDropped: p.droppedForBudget, Wake: p.wake, ReleaseUnlinked: p.releaseUnlinked,
	})
	p.archiver = archiver.New(archiver.Config{
		Logs: logs, Settings: current, Compressor: compressor, Remover: remover, Report: report,
		OnListed: p.archiveListed,
	})
	saving := evidence.Config{Logs: logs, Index: index, Settings: current, Report: report, OnSaved: p.archiver.Check}
	p.floods, p.holds = evidence.NewFloods(saving), evidence.NewHolds(saving)
	p.compressors = compress.New(compress.Config{
		Settings: current, Surveyor: p.surveyor, Compressor: compressor, Remover: remover, Report: report, QueueMetrics: queueMetrics,
		OnChange: p.prune, OnUnread: p.announcer.Unread,
	})
	p.pruner = prune.New(prune.Config{
		Settings: current, Surveyor: p.surveyor, Remover: remover, Report: report, QueueMetrics: queueMetrics,
		Link: p.archiver.Link, Pin: p.floods.Pin, Compress: p.compressors.Add, Wake: p.wake, OnUnread: p.announcer.Unread,
	})
	p.reopener = reopen.New(reopen.Config{
		Client: client, Runtime: p.tracker, Logs: logs, Times: reopenTimes, Report: report, QueueMetrics: queueMetrics,
		MakeRoom: p.budget.MakeRoom, BeforeSwap: p.readers.BeforeSwap, OnAttempt: p.pruner.Add, OnDone: p.wake,
	})
	p.monitor = monitor.New(monitor.Config{
		Logs: logs, Index: index, Settings: current, Report: report, Readers: p.readers, Announcer: p.announcer,
		Finder: p.tracker, Pruner: p.pruner, Rotate: p.reopener.Add, SlowestReopen: reopenTimes.Slowest,
		OnGrowth: p.budget.Grew, OnRemoved: p.archiver.Removed, OnLoud: p.floods.Announce,
	})
	return p
}

func (p *parts) run(ctx context.Context) {
	defer p.readers.Close()
	defer p.floods.Close()
	var running sync.WaitGroup
	for _, run := range []func(context.Context){
		p.tracker.Run, p.monitor.Run, p.reopener.Run, p.archiver.Run, p.pruner.Run, p.compressors.Run, p.budget.Run,
		p.floods.Run, p.holds.Run,
	} {
		running.Go(func() { run(ctx) })
	}
	running.Wait()
}

// stuck returns an error if any part has stopped advancing.
func (p *parts) stuck(limit time.Duration) error {
	return errors.Join(
		p.tracker.Stuck(limit), p.monitor.Stuck(limit), p.reopener.Stuck(limit), p.pruner.Stuck(limit), p.budget.Stuck(limit),
		p.archiver.Stuck(slowWorkFactor*limit), p.compressors.Stuck(slowWorkFactor*limit),
		p.floods.Stuck(slowWorkFactor*limit), p.holds.Stuck(slowWorkFactor*limit),
	)
}

func (p *parts) wake(c *tracker.Container) { p.monitor.Wake(c) }

func (p *parts) prune(c *tracker.Container) { p.pruner.Add(c) }

func (p *parts) releaseUnlinked() { p.floods.ReleaseUnlinked() }

func (p *parts) containerChanged(c *tracker.Container) {
	p.wake(c)
	p.prune(c)
	p.holds.Add(c)
}

func (p *parts) containerGone(c *tracker.Container) {
	p.wake(c)
	p.holds.Add(c)
	p.floods.Forget(c)
	p.announcer.Forget(c)
	p.reopener.Forget(c)
	p.surveyor.Forget(c)
	p.pruner.Forget(c)
	p.compressors.Forget(c)
	p.archiver.Removed(c.Dir)
}

func (p *parts) droppedForBudget(container logdir.Container) {
	for _, c := range p.index.In(container.Dir()) {
		p.pruner.AddAfter(c, 50*time.Millisecond) // The directory's watch may ask too, and one listing does for both.
	}
	p.archiver.Check(container)
}

func (p *parts) archiveListed(container logdir.Container, runs []archive.Run) {
	before := p.ledger.ArchiveBytes()
	p.ledger.SetArchived(container, runs)
	if p.ledger.ArchiveBytes() > before {
		p.budget.Check()
	}
}
