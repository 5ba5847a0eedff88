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

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/sweepd/sweepd/agent"
	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/internal/daemon"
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

// finding is an entry of `sweepd gc --dry-run -o json`. Its keys are a promise.
type finding struct {
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Pod       string    `json:"pod,omitempty"`
	Name      string    `json:"name"`
	Bytes     int64     `json:"bytes"`
	Since     time.Time `json:"since,omitzero"`
	Delete    bool      `json:"delete"`
	Reason    string    `json:"reason"`
}

func inspect(command *cobra.Command, flags *nodeFlags) ([]finding, error) {
	node := agent.Open(flags.source(), flags.access, daemon.NewLogSink(command.ErrOrStderr()).Logger(), prometheus.NewRegistry())
	switch err := node.APIError(); {
	case node.AccessError != nil:
		return nil, cli.Usage(node.AccessError)
	case errors.Is(err, agent.ErrNoAPIServer):
		command.PrintErrln("sweepd: with no --kubeconfig, KUBECONFIG or service account, no pod is taken for gone")
	case err != nil:
		return nil, err
	}
	items, err := node.Leftovers(command.Context())
	findings := []finding{}
	for _, item := range items {
		findings = append(findings, finding{
			Kind: item.Kind, Namespace: item.Pod.Namespace, Pod: item.Pod.Name, Name: item.Name,
			Bytes: item.Bytes, Since: item.Since, Delete: item.Delete, Reason: item.Reason,
		})
	}
	return findings, err
}

// writeFindings puts what would go first.
func writeFindings(out io.Writer, findings []finding, now time.Time) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ACTION\tREASON\tKIND\tPOD\tSIZE\tAGE\tNAME")
	var totals []string
	for _, action := range []string{"remove", "keep"} {
		chosen := slices.DeleteFunc(slices.Clone(findings), func(f finding) bool { return f.Delete != (action == "remove") })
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
