package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/internal/config/units"
	lognode "github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
)

type statusJSON struct {
	lognode.Overview
	Limits kubelet.Effective `json:"limits"`
}

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show how fast each container writes, what its logs take, and what else fills the disk",
		Args:  cobra.NoArgs,
	}
	flags, output := addNodeFlags(command), cli.AddOutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		settings, err := flags.settingsForReading(command)
		if err != nil {
			return err
		}
		if _, _, err := (logdir.Root{Path: settings.PodLogsDir}).Space(); err != nil {
			return fmt.Errorf("podLogsDir: %w", err)
		}
		runtime, err := cri.New(cri.Options{Endpoint: settings.ContainerRuntimeEndpoint})
		if err != nil {
			return err
		}
		defer runtime.Close()
		known, err := askRuntime(command.Context(), runtime)
		if err != nil {
			command.PrintErrln("sweepd: states and the pods' own limits are unknown:", err)
		}
		watched, _ := askAgent(command.Context(), settings.MetricsBindAddress) // The command works without an agent.
		own := flags.effectiveLimits(command.Context(), settings)
		taken, err := lognode.Inventory{
			Logs: logdir.Root{Path: settings.PodLogsDir}, Archive: archive.At(settings.Archive.Dir),
			Budget: int64(settings.NodeLogMaxSize), Known: known, Watched: watched, Storage: runtime.Storage,
			Policy: func(namespace string) limits.Policy { return policyOf(settings, own, namespace) },
		}.Take(command.Context())
		if taken.Disk.Problem != "" {
			command.PrintErrln("sweepd:", taken.Disk.Problem)
		}
		if *output == cli.JSONOutput {
			return errors.Join(err, cli.WriteJSON(command.OutOrStdout(), statusJSON{taken, own}))
		}
		err = errors.Join(err, taken.WriteTable(command.OutOrStdout(), time.Now()))
		_, limitsErr := fmt.Fprintf(command.OutOrStdout(), "Limits: %s\n", own)
		return errors.Join(err, limitsErr)
	}
	return command
}

// policyOf has what decides the size of a namespace's files.
func policyOf(settings config.Agent, node kubelet.Effective, namespace string) limits.Policy {
	s := settings.ForNamespace(namespace, config.LogLimits{MaxSize: units.Size(node.MaxSize), MaxFiles: node.MaxFiles})
	return limits.Policy{
		Node:        limits.Limits{MaxSize: int64(*s.ContainerLogMaxSize), MaxFiles: *s.ContainerLogMaxFiles, MaxTotalSize: int64(s.ContainerLogMaxTotalSize)},
		SizeCeiling: int64(s.ContainerLogMaxSizeCeiling),
	}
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
