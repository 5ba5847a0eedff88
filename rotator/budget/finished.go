package budget

import (
	"slices"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// finishedRun is in podLogsDir, and its pod runs nothing any more. A kubelet that is short of space removes such runs,
// and evicts a pod at once if that has freed too little. So a link that keeps their blocks must go beforehand.
type finishedRun struct {
	logdir.Run
	container logdir.Container
}

// finishedRuns returns those that the archive has links to, oldest first, and the bytes of the others.
func (e *enforcement) finishedRuns() (linked []finishedRun, unlinkedBytes int64) {
	running := map[cri.Pod]bool{}
	for _, c := range e.node.Index.All() {
		running[c.Owner.Pod] = running[c.Owner.Pod] || c.State().MayRun()
	}
	containers, err := e.node.Logs.Containers(func(pod cri.Pod) bool { return !running[pod] })
	e.note(err)
	for _, container := range containers {
		runs, err := e.node.Logs.Runs(container.Dir())
		e.note(err)
		for _, run := range runs {
			switch {
			case run.Live == nil: // It is being removed.
			case slices.ContainsFunc(run.Files(), func(file logdir.File) bool { return file.Shared }):
				linked = append(linked, finishedRun{run, container})
			default:
				unlinkedBytes += run.Size()
			}
		}
	}
	slices.SortFunc(linked, func(a, b finishedRun) int { return a.Live.Modified.Compare(b.Live.Modified) })
	return linked, unlinkedBytes
}

// withhold keeps finished runs out of the archive, and returns what is left of the excess.
func (e *enforcement) withhold(runs []finishedRun, excess int64) int64 {
	for _, run := range runs {
		if excess <= 0 {
			break
		}
		if !e.settings.Archives(run.container.Pod.Namespace) {
			continue
		}
		e.note(e.pruner.Withhold(e.settings.Archive, run.container, run.Run))
		excess -= run.Size()
	}
	return excess
}
