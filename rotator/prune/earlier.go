package prune

import (
	"slices"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// lowerLimits puts the lower limits of a pod's annotations in force once the run has no line from before them.
// It reports whether it did.
func (p *Pruner) lowerLimits(c *tracker.Container, r run) bool {
	state := c.State()
	if state.Asked == state.Limits || state.AwaitsPod || r.Rotating {
		return false
	}
	oldest := r.OldestLine
	if len(r.Files.Rotated) == 0 {
		oldest = r.Now
		if r.Files.Live.Size > 0 {
			oldest = r.Dir.Start(*r.Files.Live)
		}
	}
	if !oldest.After(state.AskedAt) || p.archiveReachesFurther(c) || !c.LowerLimits(state.AskedAt) {
		return false
	}
	p.node.Queues.Monitor.Wake(c)
	if state.AskedAt.After(p.startedAt) { // Otherwise the last agent may have said so.
		p.node.AnnounceLimits(c)
	}
	return true
}

// archiveReachesFurther reports whether the archive may have files of the run that the kubelet has pruned.
func (p *Pruner) archiveReachesFurther(c *tracker.Container) bool {
	store := p.node.Settings.Load().Archive
	container, inPod := logdir.ParseContainer(c.Dir)
	if store == nil || !inPod {
		return false
	}
	runs, err := store.Runs(container)
	return err != nil || slices.ContainsFunc(runs, func(run archive.Run) bool {
		return run.Kind == archive.Open && run.Name == c.Live && len(run.Own().Rotated) > 0
	})
}
