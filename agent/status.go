package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/internal/config/units"
	lognode "github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// Status is the output of `sweepd status -o json`.
type Status struct {
	lognode.Overview
	Limits kubelet.Effective `json:"limits"`
	// RuntimeError says why states and the pods' own limits are unknown.
	RuntimeError error `json:"-"`
}

// Status reads the files themselves, so it works whether or not an agent runs. With an error may come what could be read.
func (n *Node) Status(ctx context.Context, settings config.Agent) (*Status, error) {
	logs := logdir.Root{Path: settings.PodLogsDir}
	if _, _, err := logs.Space(); err != nil {
		return nil, fmt.Errorf("podLogsDir: %w", err)
	}
	runtime, err := cri.New(cri.Options{Endpoint: settings.ContainerRuntimeEndpoint})
	if err != nil {
		return nil, err
	}
	defer runtime.Close()
	var answer kubelet.Answer
	if kubelet.IsNeeded(settings) {
		answer = n.askKubelet(ctx)
	}
	status := &Status{Limits: kubelet.Resolve(settings, answer)}
	resolved := settings.Resolve(config.LogLimits{MaxSize: units.Size(status.Limits.MaxSize), MaxFiles: status.Limits.MaxFiles})
	inventory := lognode.Inventory{
		Logs: logs, Archive: archive.At(settings.Archive.Dir), Budget: int64(settings.NodeLogMaxSize), Storage: runtime.Storage,
		Policy:  func(namespace string) limits.Policy { return resolved.For(namespace).Policy() },
		Watched: AskAgent(settings.PodLogsDir),
	}
	inventory.Known, status.RuntimeError = askRuntime(ctx, runtime)
	status.Overview, err = inventory.Take(ctx)
	return status, err
}

func askRuntime(ctx context.Context, client *cri.Client) (map[logdir.Container]lognode.Known, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	containers, err := client.Containers(ctx, cri.Filter{})
	if err != nil {
		return nil, err
	}
	sandboxes, err := client.Sandboxes(ctx, cri.Filter{})
	annotations := map[string]map[string]string{}
	for _, sandbox := range sandboxes {
		annotations[sandbox.ID] = sandbox.Annotations
	}
	slices.SortFunc(containers, func(a, b cri.Container) int { return a.CreatedAt.Compare(b.CreatedAt) })
	known := map[logdir.Container]lognode.Known{}
	for _, c := range containers {
		known[logdir.Container{Pod: c.Pod, Name: c.Name}] = lognode.Known{State: string(c.State), Annotations: annotations[c.SandboxID]}
	}
	return known, err
}
