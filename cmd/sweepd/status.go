package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/cli"
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show how fast each container writes, what its logs take, and what else fills the disk",
		Args:  cobra.NoArgs,
	}
	flags, output := addNodeFlags(command), cli.AddOutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		node := flags.open()
		settings, err := settingsForReading(command, node)
		if err != nil {
			return err
		}
		status, err := node.Status(command.Context(), settings)
		if status == nil {
			return err
		}
		if status.RuntimeError != nil {
			command.PrintErrln("sweepd: states and the pods' own limits are unknown:", status.RuntimeError)
		}
		if status.Disk.Problem != "" {
			command.PrintErrln("sweepd:", status.Disk.Problem)
		}
		if *output == cli.JSONOutput {
			return errors.Join(err, cli.WriteJSON(command.OutOrStdout(), status))
		}
		err = errors.Join(err, status.WriteTable(command.OutOrStdout(), time.Now()))
		_, limitsErr := fmt.Fprintf(command.OutOrStdout(), "Limits: %s\n", status.Limits)
		return errors.Join(err, limitsErr)
	}
	return command
}
