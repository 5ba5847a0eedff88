// Package plan has the commands plan and why, for the controller and the plugin.
package plan

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/gc/controller"
)

// Flags adds a program's own flags to a command. Once they are parsed, the result finds the Target.
type Flags func(*cobra.Command) func(context.Context) (controller.Target, error)

// Command returns plan. program is the name by which users call the program.
func Command(program string, flags Flags) *cobra.Command {
	command := &cobra.Command{
		Use:     "plan",
		Short:   "Print what the controller would delete, when and why, and change nothing",
		Example: fmt.Sprintf("  %[1]s plan\n  %[1]s plan --config new-rules.yaml -n shop -o json", program),
		Args:    cobra.NoArgs,
	}
	find, output := flags(command), cli.AddOutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		target, err := find(command.Context())
		if err != nil {
			return err
		}
		plan, err := controller.MakePlan(command.Context(), target)
		switch {
		case plan == nil:
			return err
		case *output == cli.JSONOutput:
			return errors.Join(err, cli.WriteJSON(command.OutOrStdout(), plan))
		}
		return errors.Join(err, writePlan(command.OutOrStdout(), plan))
	}
	return command
}

// WhyCommand returns why.
func WhyCommand(program string, flags Flags) *cobra.Command {
	command := &cobra.Command{
		Use:     "why TYPE/NAME",
		Short:   "Say why one object stays, when it goes, or why it went",
		Example: fmt.Sprintf("  %[1]s why job/migrate -n shop\n  %[1]s why ns/preview-42", program),
		Args:    cobra.RangeArgs(1, 2),
	}
	find, output := flags(command), cli.AddOutputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		parts := strings.Split(strings.Join(args, "/"), "/")
		if len(parts) != 2 || parts[0] == "" || parts[1] == "" {
			return cli.Usage(fmt.Errorf("%q is not TYPE/NAME, such as job/migrate", strings.Join(args, " ")))
		}
		target, err := find(command.Context())
		if err != nil {
			return err
		}
		answer, err := controller.Why(command.Context(), target, parts[0], parts[1])
		switch {
		case err != nil:
			return err
		case *output == cli.JSONOutput:
			return cli.WriteJSON(command.OutOrStdout(), answer)
		}
		return writeAnswer(command.OutOrStdout(), answer)
	}
	return command
}
