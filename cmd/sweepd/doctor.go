package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/cli"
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
		node := flags.open()
		if node.AccessError != nil {
			return cli.Usage(node.AccessError)
		}
		report, err := node.Examine(command.Context())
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
