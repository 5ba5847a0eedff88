package prune

import (
	"context"
	"time"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// scanPause spreads the work that a scan finds, so that no running container waits behind it.
	scanPause = time.Millisecond
	// scanRetry follows a failure to list the archive.
	scanRetry = 5 * time.Second
)

// HasCounted reports whether Archived covers all that can be read of a store, which may be nil.
func (p *Pruner) HasCounted(store *archive.Store) bool {
	return store == nil || p.counted.Load() == store
}

// scanOnRequest reads the whole archive after each change of settings. From then on only what changes is read.
func (p *Pruner) scanOnRequest(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.rescan:
		case <-retry:
		}
		retry = nil
		if err := p.scan(ctx); err != nil {
			p.node.Report.Fail(telemetry.Archive, err)
			retry = time.After(scanRetry)
		}
	}
}

// scan counts each container, and queues it for when it next needs work. The queue also retries what cannot be read.
func (p *Pruner) scan(ctx context.Context) error {
	store := p.node.Settings.Load().Archive
	if store == nil {
		return nil
	}
	var backlog time.Duration
	queueAt := func(dir string, due time.Time) {
		wait := time.Until(due)
		if wait <= backlog {
			wait = backlog
			backlog += scanPause
		}
		p.Quick.AddAfter(tracker.Target{Archived: dir}, wait)
	}

	pods, err := store.Root.Pods()
	for _, pod := range pods {
		settings := p.node.Settings.Load()
		if ctx.Err() != nil || settings.Archive != store {
			return nil
		}
		names, podErr := store.Root.Subdirectories(logdir.PodDir(pod))
		if podErr != nil {
			queueAt(logdir.PodDir(pod), time.Now())
		}
		for _, name := range names {
			container := logdir.Container{Pod: pod, Name: name}
			if due := p.countArchived(container, settings); !due.IsZero() {
				queueAt(container.Dir(), due)
			}
		}
	}
	// An archive that cannot be listed must not turn the budgets off.
	p.counted.Store(store)
	p.node.Queues.Budget.Add(struct{}{})
	return err
}

// countArchived returns when the container's runs next need work, or zero for never.
func (p *Pruner) countArchived(container logdir.Container, settings *tracker.Settings) (due time.Time) {
	runs, err := p.Recount(settings.Archive, container)
	if err != nil {
		return time.Now()
	}
	for _, run := range runs {
		plan := retention.PlanRun(describeArchived(run, settings))
		isEnding := run.Kind == archive.Open || run.Live != nil || len(run.Rotated) == 0
		if isEnding || run.Unfinished || len(plan.Drop) > 0 || plan.NeedsWorker() {
			return time.Now()
		}
		if due.IsZero() || !plan.Next.IsZero() && plan.Next.Before(due) {
			due = plan.Next
		}
	}
	return due
}
