package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/agent/doctor"
	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/cri"
)

func doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "doctor",
		Short:   "Check that the agent can work on this node, and say how to mend what is wrong",
		Long:    "Check that the agent can work on this node, and say how to mend what is wrong.\nIt changes no log. A fault gives exit status 1, and a warning does not.",
		Example: "  kubectl -n sweepd exec daemonset/sweepd -- sweepd doctor\n  sweepd doctor --config new-settings.yaml -o json",
		Args:    cobra.NoArgs,
	}
	flags, output := addNodeFlags(command), cli.AddOutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		report, err := examine(command.Context(), flags)
		if err != nil {
			return err
		}
		if *output == cli.JSONOutput {
			err = cli.WriteJSON(command.OutOrStdout(), report)
		} else {
			err = report.WriteTable(command.OutOrStdout())
		}
		if err == nil && report.Faults > 0 {
			return errors.New("this node has a fault")
		}
		return err
	}
	return command
}

func examine(ctx context.Context, flags *nodeFlags) (doctor.Report, error) {
	settings, rejection, err := flags.source().Salvage()
	if err != nil {
		return doctor.Report{}, err
	}
	member, err := flags.membership()
	if err != nil {
		return doctor.Report{}, err
	}
	runtime, err := cri.New(cri.Options{Endpoint: settings.ContainerRuntimeEndpoint})
	if err != nil {
		return doctor.Report{}, err
	}
	defer runtime.Close()

	node := doctor.Node{
		Settings: settings, Rejection: rejection, Runtime: runtime,
		Kubelet: flags.askKubelet(ctx), LinksDir: linksDir, Now: time.Now(),
	}
	if member.api != nil {
		node.API, node.APIFailure = nodeapi.New(member.api, member.nodeName, slog.New(slog.DiscardHandler), nodeapi.NewMetrics(nil))
	}
	report := doctor.Examine(ctx, node)
	return report, ctx.Err() // After an interrupt, the findings would blame the node for it.
}
