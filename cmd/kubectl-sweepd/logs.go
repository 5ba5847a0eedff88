package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/cmd/internal/logs"
	"github.com/sweepd/sweepd/logapi"
)

func logsCommand(cluster *cluster) *cobra.Command {
	command := &cobra.Command{
		Use:   "logs (POD | TYPE/NAME | -l SELECTOR) [CONTAINER]",
		Short: "Print the logs of pods, past ones too, merged by time",
		Example: `  # A Job that failed last night, and is gone with its pod
  kubectl sweepd logs job/nightly

  # All replicas on all nodes, past ones too
  kubectl sweepd logs deploy/web --since 1h --grep timeout

  # Follow through rotations, restarts and new pods
  kubectl sweepd logs -l app=web -f

  # The run that crashed, as JSON
  kubectl sweepd logs web-0 -c app --previous -o json`,
		Args: cobra.MaximumNArgs(2),
	}
	scope, flags := addScopeFlags(command, cluster), logs.AddFlags(command)
	for _, name := range []string{"container", "exclude-container"} {
		_ = command.RegisterFlagCompletionFunc(name, scope.completeContainers)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && scope.labels == "":
			return cli.Usage(errors.New("name a POD, a TYPE/NAME such as job/nightly, or a selector with -l; `kubectl sweepd pods` lists them"))
		case len(args) == 2 && command.Flags().Changed("container"):
			return cli.Usage(errors.New("give the container either with -c or after the pod"))
		case len(args) == 2:
			_ = command.Flags().Set("container", args[1]) // It takes any text.
		}
		api, selection, err := scope.resolve(command, args)
		if err != nil {
			return err
		}
		q, err := flags.Query(selection, time.Now())
		if err != nil {
			return cli.Usage(err)
		}
		q.Workload = func(ctx context.Context) (logapi.Workload, error) {
			return api.Workload(ctx, selection, typeOf(selection, args))
		}
		return flags.Print(api, q)
	}
	return command
}
