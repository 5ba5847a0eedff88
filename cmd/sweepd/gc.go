package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/internal/logging"
)

func gcCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "gc --dry-run",
		Short: "List what the agent would remove from this node, what it keeps, and why",
		Args:  cobra.NoArgs,
	}
	flags, output := addNodeFlags(command), cli.AddOutputFlag(command)
	dryRun := command.Flags().Bool("dry-run", false, "change nothing (required)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if !*dryRun {
			return cli.Usage(errors.New("say --dry-run: only the agent removes things, since that takes two passes and the node's lock"))
		}
		findings, err := inspect(command, flags)
		if err != nil {
			return err
		}
		if *output == cli.JSONOutput {
			return cli.WriteJSON(command.OutOrStdout(), findings)
		}
		return writeFindings(command.OutOrStdout(), findings, time.Now())
	}
	return command
}

func inspect(command *cobra.Command, flags *nodeFlags) ([]node.Finding, error) {
	settings, err := flags.source().Load()
	if err != nil {
		return nil, err
	}
	member, err := flags.membership()
	if err != nil {
		return nil, err
	}
	if member.api == nil {
		command.PrintErrln("sweepd: with no --kubeconfig, KUBECONFIG or service account, no pod is taken for gone")
	}
	client, err := cri.New(cri.Options{Endpoint: settings.ContainerRuntimeEndpoint})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	collector, err := node.New(member.collectorOptions(settings, client, logging.New(command.ErrOrStderr()).Logger()))
	if err != nil {
		return nil, err
	}
	return collector.Inspect(command.Context())
}

// writeFindings puts what would go first.
func writeFindings(out io.Writer, findings []node.Finding, now time.Time) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ACTION\tREASON\tKIND\tPOD\tSIZE\tAGE\tNAME")
	var totals []string
	for _, action := range []string{"remove", "keep"} {
		chosen := slices.DeleteFunc(slices.Clone(findings), func(f node.Finding) bool { return f.Delete != (action == "remove") })
		var bytes units.Size
		for _, f := range chosen {
			bytes += units.Size(f.Bytes)
			pod, age := strings.Trim(f.Namespace+"/"+f.Pod, "/"), "-"
			if !f.Since.IsZero() {
				age = duration.HumanDuration(max(now.Sub(f.Since), 0))
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", action, f.Reason, f.Kind, clip.Name(cmp.Or(pod, "-")), units.Size(f.Bytes).Rounded(), age, clip.Line(f.Name))
		}
		totals = append(totals, fmt.Sprintf("%s %d (%s)", action, len(chosen), bytes.Rounded()))
	}
	fmt.Fprintf(table, "\nWould %s.\n", strings.Join(totals, " and "))
	return table.Flush()
}
