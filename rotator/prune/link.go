package prune

import (
	"cmp"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// openRunInterval is how often a run that has not ended is checked, in case its removal went unseen.
const openRunInterval = time.Minute

// link brings the archive in line with podLogsDir: it links a run's files, or ends the runs that the kubelet has removed.
func (p *Pruner) link(target tracker.Target) error {
	settings := p.node.Settings.Load()
	container, isContainer := logdir.ParseContainer(target.Archived)
	switch {
	case settings.Archive == nil:
	case target.Run != nil:
		p.linkRun(target.Run, settings)
	case !isContainer && !strings.Contains(target.Archived, "/"):
		names, err := settings.Archive.Root.Subdirectories(target.Archived)
		for _, name := range names {
			p.Quick.Add(tracker.Target{Archived: path.Join(target.Archived, name)})
		}
		return err
	case isContainer && !settings.ObserveOnly:
		return p.endRuns(container, settings)
	}
	return nil
}

// linkRun reports its own failure, which must not delay the run's pruning.
func (p *Pruner) linkRun(c *tracker.Container, settings *tracker.Settings) {
	state := c.State()
	if state.Phase == tracker.Gone {
		return
	}
	dir, err := p.node.Logs.Open(c.Dir)
	if err != nil {
		return // The listing reports it.
	}
	defer dir.Close()
	source := archive.Source{Dir: dir, Live: c.Live, CreatedAt: c.CreatedAt}
	if !state.AwaitsPod {
		source.MaxAge = new(c.OwnMaxAge(settings))
	}
	err = logdir.IgnoreGone(p.linkSource(c.Dir, source))
	if errors.Is(err, archive.ErrUnsettled) {
		p.node.PruneAfter(c, retryPause)
	} else if err != nil {
		p.node.Report.Fail(telemetry.Archive, err, c.Attr())
		p.node.PruneAfter(c, settings.MonitorInterval)
	}
}

// LinkAll links every run in a container's directory, whether or not the runtime knows it.
func (p *Pruner) LinkAll(containerDir string) error {
	if p.node.Settings.Load().Archive == nil {
		return nil
	}
	dir, err := p.node.Logs.Open(containerDir)
	if err != nil {
		return logdir.IgnoreGone(err)
	}
	defer dir.Close()
	runs, err := dir.Runs()
	for _, run := range runs {
		err = errors.Join(err, p.linkSource(containerDir, archive.Source{Dir: dir, Live: run.Name}))
	}
	return err
}

func (p *Pruner) linkSource(containerDir string, source archive.Source) error {
	settings := p.node.Settings.Load()
	container, inPod := logdir.ParseContainer(containerDir)
	_, numbered := logdir.Attempt(source.Live)
	if !inPod || !numbered || !settings.Archives(container.Pod.Namespace) {
		return nil
	}
	writer := p.node.Index.Writer(containerDir, source.Live)
	mayRun := writer != nil && writer.State().MayRun()
	if !mayRun && p.withheld.has(container, source.Live) {
		return nil
	}
	source.Container = container
	// Linking may end an earlier run of the same name, and the kubelet may have pruned files.
	defer p.Quick.AddAfter(tracker.Target{Archived: containerDir}, time.Second)
	return settings.Archive.Link(source)
}

// endRuns takes each archived run's next step toward its end. If there was one, it queues the container again.
func (p *Pruner) endRuns(container logdir.Container, settings *tracker.Settings) error {
	store, target := settings.Archive, tracker.Target{Archived: container.Dir()}
	runs, failures := store.Runs(container)
	for _, run := range runs {
		var changed bool
		var err error
		switch {
		case run.Kind == archive.Open:
			changed, err = store.EndIfGone(p.node.Logs, run, time.Now())
			if changed && err == nil {
				p.reportIfWithheld(run)
			}
			ttl := settings.For(container.Pod.Namespace).ArchiveTTL
			p.Quick.AddAfter(target, min(openRunInterval, cmp.Or(ttl, openRunInterval)))
		case len(run.Files()) == 0:
			err = store.RemoveIfEmpty(run)
		case run.Live != nil:
			changed, err = true, store.Retire(run)
		}
		if changed && err == nil {
			p.Quick.Add(target)
		}
		failures = errors.Join(failures, logdir.IgnoreGone(err))
	}
	return failures
}
