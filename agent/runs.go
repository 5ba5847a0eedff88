package agent

import (
	"context"
	"slices"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// Runs asks the runtime what a run's files do not tell. Without an answer, each says no.
type Runs struct{ Runtime *cri.Client }

// Exited reports whether the run has ended.
func (r Runs) Exited(ctx context.Context, run history.Run) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	containers, err := r.Runtime.Containers(ctx, cri.Filter{PodUID: run.Container.Pod.UID})
	return err == nil && !slices.ContainsFunc(containers, func(c cri.Container) bool { return is(run, c) && c.State != cri.Exited })
}

// AwaitsRestart infers CrashLoopBackOff, since CRI does not tell a pod's restartPolicy. The kubelet
// stops a pod that is done. In one that is up, only a success beside other work may be final.
func (r Runs) AwaitsRestart(ctx context.Context, run history.Run) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	pod := cri.Filter{PodUID: run.Container.Pod.UID}
	sandboxes, err := r.Runtime.Sandboxes(ctx, pod)
	if err != nil || !slices.ContainsFunc(sandboxes, func(s cri.Sandbox) bool { return s.Ready }) {
		return false
	}
	containers, err := r.Runtime.Containers(ctx, pod)
	own := slices.IndexFunc(containers, func(c cri.Container) bool { return is(run, c) })
	if err != nil || own < 0 {
		return false
	}
	status, err := r.Runtime.ContainerStatus(ctx, containers[own].ID)
	alone := !slices.ContainsFunc(containers, func(c cri.Container) bool { return c.Name != run.Container.Name && c.State != cri.Exited })
	return err == nil && status.State == cri.Exited && (status.ExitCode != 0 || alone)
}

func is(run history.Run, c cri.Container) bool { return logdir.RunOf(c) == run.RunID }
