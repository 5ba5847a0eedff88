package node

import (
	"context"
	"slices"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// runtimeTimeout bounds the questions to the runtime. Reading does without its answers.
const runtimeTimeout = 2 * time.Second

// New returns the node that the settings describe.
func New(settings config.Agent, name string, records Records, runtime *cri.Client) Node {
	return Node{
		Name:       name,
		Files:      history.Node{Logs: logdir.Root{Path: settings.PodLogsDir}, Archive: archive.At(settings.Archive.Dir)},
		Records:    records,
		ArchiveTTL: settings.LongestArchiveTTL(),
		Exited:     func(ctx context.Context, run history.Run) bool { return hasExited(ctx, runtime, run.RunID) },
	}
}

func hasExited(ctx context.Context, runtime *cri.Client, run logdir.RunID) bool {
	ctx, cancel := context.WithTimeout(ctx, runtimeTimeout)
	defer cancel()
	containers, err := runtime.Containers(ctx, cri.Filter{PodUID: run.Container.Pod.UID})
	return err == nil && !slices.ContainsFunc(containers, func(c cri.Container) bool { return logdir.RunOf(c) == run && c.State != cri.Exited })
}

// CrashLoops adds to records the containers that seem to be in CrashLoopBackOff, for when the API server cannot tell.
type CrashLoops struct {
	Records
	Runtime *cri.Client
}

// Load implements Records. CRI does not tell a pod's restartPolicy, but the kubelet stops
// a pod that is done. In one that is up, only a success beside other work may be final.
func (l CrashLoops) Load(key podinfo.Key) (podinfo.Pod, error) {
	pod, loadErr := l.Records.Load(key)
	ctx, cancel := context.WithTimeout(context.Background(), runtimeTimeout)
	defer cancel()
	sandboxes, _ := l.Runtime.Sandboxes(ctx, cri.Filter{PodUID: key.UID})
	if !slices.ContainsFunc(sandboxes, func(s cri.Sandbox) bool { return s.Ready }) {
		return pod, loadErr
	}
	containers, _ := l.Runtime.Containers(ctx, cri.Filter{PodUID: key.UID})
	for _, own := range containers {
		attempt := logdir.RunOf(own).Attempt
		hasSuccessor := slices.ContainsFunc(containers, func(c cri.Container) bool { return c.Name == own.Name && logdir.RunOf(c).Attempt > attempt })
		alone := !slices.ContainsFunc(containers, func(c cri.Container) bool { return c.State != cri.Exited })
		status, err := l.Runtime.ContainerStatus(ctx, own.ID)
		if hasSuccessor || err != nil || status.State != cri.Exited || status.ExitCode == 0 && !alone {
			continue
		}
		crashed := podinfo.Container{Name: own.Name, Waiting: true, Runs: []podinfo.Run{{Attempt: attempt, ExitCode: new(status.ExitCode)}}}
		others := slices.DeleteFunc(slices.Clone(pod.Containers), func(c podinfo.Container) bool { return c.Name == own.Name })
		pod.Containers = append(others, crashed)
	}
	return pod, loadErr
}
