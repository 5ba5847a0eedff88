package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/cmd/internal/logs"
)

func searchCommand(cluster *cluster) *cobra.Command {
	command := &cobra.Command{
		Use:   "search QUERY",
		Short: "Search every container of a namespace, past pods too, by words, fields and level",
		Long: `Search every container of a namespace, past pods too, by words, fields and level.

  timeout 7f3a-91c2         both, each as whole words, in any letter case
  "connection reset"        the phrase
  -healthz, a OR b, ( )     not, or, grouping
  user.id=42, status>=500   a field of a JSON or logfmt line; also !=, >, <, <=
  level>=warn               trace, debug, info, warn, error or fatal

Put the query in single quotes, so that the shell leaves it alone. If it starts with a dash, give it last, after --.`,
		Example: `  # One request through all services, with two lines around each match
  kubectl sweepd search 7f3a91c2-5b1e-4c0d-9a77-0e5d1c2b3a4f -C 2

  # Which containers logged errors in the last hour
  kubectl sweepd search 'level>=error' --since 1h --count

  # Failed requests, in all namespaces
  kubectl sweepd search 'status>=500 path!=/ready' -A`,
	}
	scope, flags := addScopeFlags(command, cluster), logs.AddSearchFlags(command)
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("give a query, such as 'timeout level>=warn'")
		}
		// Joining them would turn a phrase, whose quotes the shell took, into words.
		if len(args) > 1 {
			return fmt.Errorf("give the query as one argument, in single quotes: '%.200s'", strings.Join(args, " "))
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		api, selection, err := scope.resolve(command, nil)
		if err != nil {
			return err
		}
		q, err := flags.Search(args[0], selection, time.Now())
		if err != nil {
			return cli.Usage(err)
		}
		return flags.Print(api, q)
	}
	return command
}
