// Package prune carries out the retention planner's plans, in podLogsDir and in the archive. It is the one way in
// which the rotator deletes lines.
//
// The quick queue links and drops. The slow one compresses, joins and trims, so that a limit never waits for that.
package prune

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/keymutex"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/snapshot"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	retryPause = 100 * time.Millisecond
	// lockStripes is enough that two directories seldom wait for each other.
	lockStripes = 256
)

// Pruner has the two queues.
type Pruner struct {
	Quick, Slow *queue.Queue[tracker.Target]

	node      *tracker.Node
	floods    *snapshot.Floods
	startedAt time.Time

	notes         tracker.Local[notes]
	warnedForeign sync.Once
	archived      inventory
	withheld      withheld
	rescan        chan struct{}
	// counted is the store that a scan has last gone through.
	counted atomic.Pointer[archive.Store]
	// compressed is held for a directory while one of its compressed files is dropped or changed.
	// A file that was chosen to be dropped must not gain newer lines first.
	compressed keymutex.KeyMutex
}

// run is a listed run, whose directory is open.
type run struct {
	retention.Run
	Place
	target tracker.Target
}

// New returns a Pruner. The caller must call ApplySettings and Run.
func New(node *tracker.Node, floods *snapshot.Floods, metrics *queue.Metrics) *Pruner {
	p := &Pruner{node: node, floods: floods, startedAt: time.Now(), compressed: keymutex.NewHashed(lockStripes), rescan: make(chan struct{}, 1)}
	p.archived.usage, p.withheld.runs = map[logdir.Container]Archived{}, map[withheldRun]int64{}
	newQueue := func(operation telemetry.Operation, maxRetryDelay time.Duration) *queue.Queue[tracker.Target] {
		return queue.New(queue.Options[tracker.Target]{
			Name: string(operation), MaxRetryDelay: maxRetryDelay, Metrics: metrics,
			Handle: func(ctx context.Context, target tracker.Target) error {
				return p.reconcile(ctx, target, operation == telemetry.Compress)
			},
			OnError: func(target tracker.Target, err error) {
				if target.Run == nil {
					node.Report.Fail(telemetry.Archive, err)
				} else {
					node.Report.Fail(operation, err, target.Run.Attr())
				}
			},
		})
	}
	p.Quick, p.Slow = newQueue(telemetry.Prune, 5*time.Second), newQueue(telemetry.Compress, 10*time.Second)
	node.Queues.Prune = p.Quick
	return p
}

// ApplySettings follows a change of settings, and asks for a scan of the archive.
func (p *Pruner) ApplySettings(old *tracker.Settings) {
	settings := p.node.Settings.Load()
	p.Quick.SetWorkers(settings.Workers)
	// Compression keeps a thread busy, and leaves half of them to the monitor and the rotations.
	p.Slow.SetWorkers(min(settings.Workers, runtime.GOMAXPROCS(0)/2))
	if settings.Archive != old.Archive {
		p.archived.clear()
	}
	select {
	case p.rescan <- struct{}{}:
	default:
	}
}

// Run works until ctx ends.
func (p *Pruner) Run(ctx context.Context) {
	var others sync.WaitGroup
	others.Go(func() { p.Slow.Run(ctx) })
	others.Go(func() { p.scanOnRequest(ctx) })
	p.Quick.Run(ctx)
	others.Wait()
}

// reconcile links, lists, plans and acts. After a change it queues the target again, until a plan has nothing to do.
func (p *Pruner) reconcile(ctx context.Context, target tracker.Target, slow bool) error {
	var failures error
	if !slow {
		failures = p.link(target)
	}
	runs, err := p.list(target)
	failures = errors.Join(failures, err)
	for _, r := range runs {
		var changed bool
		if slow {
			changed, err = p.rewrite(ctx, r, retention.PlanRun(r.Run))
		} else {
			// The slow queue goes on trying, and meanwhile the limits are held by dropping.
			r.Compression.On = r.Compression.On && !p.notesOf(target).compressionFails.Load()
			changed, err = p.prune(r, retention.PlanRun(r.Run))
		}
		r.Dir.Close()
		failures = errors.Join(failures, logdir.IgnoreGone(err))
		if changed {
			p.Quick.Add(target)
		}
	}
	return failures
}

func (p *Pruner) list(target tracker.Target) ([]run, error) {
	if target.Run == nil {
		return p.listArchived(target)
	}
	runs, err := p.listPresent(target.Run)
	return runs, logdir.IgnoreGone(err)
}

// prune does the quick part of a plan, and queues the rest.
func (p *Pruner) prune(r run, plan retention.Plan) (changed bool, err error) {
	c := r.target.Run
	history := tracker.History{Bytes: logdir.Run{Rotated: r.Files.Rotated}.Size(), Oldest: r.OldestLine, PruneAt: plan.Next}
	if p.node.Settings.Load().ObserveOnly {
		history.WouldDrop = plan.Dropped()
		p.remember(r.target, history)
		return false, nil
	}
	if c != nil {
		p.node.Queues.Upload.Wake(c)
		if err := p.floods.Pin(c, r.Dir, r.Run); errors.Is(err, logdir.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
			return true, nil // The plan is out of date too, and may drop the start of a flood.
		} else if err != nil {
			p.node.Report.Fail(telemetry.Save, err, c.Attr())
		}
		p.countForeign(c, r.Files)
		if p.lowerLimits(c, r) {
			return true, nil
		}
	}
	if plan.Rotate && c.Force(telemetry.TriggerAge, r.Files.Live.Inode) {
		p.node.Queues.Monitor.Wake(c)
	}
	if plan.NeedsWorker() || r.Files.Unfinished {
		p.Slow.Add(r.target)
	}
	var dropped retention.Plan
	dropped.Drop, err = p.dropAll(r, plan.Drop)
	history.Bytes -= dropped.Dropped()
	p.remember(r.target, history)
	return len(dropped.Drop) > 0 && err == nil, err
}

// remember notes the result of pruning, and sets the timer for the next.
func (p *Pruner) remember(target tracker.Target, history tracker.History) {
	if target.Run != nil {
		target.Run.SetHistory(history)
		p.node.SchedulePrune(target.Run)
	} else if !history.PruneAt.IsZero() {
		p.Quick.AddAfter(target, time.Until(history.PruneAt))
	}
}
