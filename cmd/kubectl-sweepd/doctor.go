package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/gc/controller"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/client"
)

const (
	severityOK    = "ok"
	severityFault = "fault"
)

func doctorCommand(cluster *cluster) *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check every node's agent and the controller's rules, and sum up what is wrong (for administrators)",
		Example: `  kubectl sweepd doctor
  kubectl sweepd doctor --node node-a -o json`,
		Args: cobra.NoArgs,
	}
	node := command.Flags().String("node", "", "only the node of this `NAME`")
	output := addChoice(command, "output", "o", "the format", "text", "json")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := (logapi.Selection{Node: *node}).Check(); err != nil {
			return cli.Usage(err)
		}
		api, err := cluster.connect()
		if err != nil {
			return err
		}
		err = checkNodes(command, api, *node, output.value == "json")
		if *node != "" {
			return err
		}
		return errors.Join(checkController(command, cluster), err)
	}
	return command
}

// checkController needs no log API. A user who may not look at the controller is only told so.
func checkController(command *cobra.Command, cluster *cluster) error {
	api, err := cluster.config.ClientConfig()
	if err != nil {
		return err
	}
	faults, err := controller.Diagnose(command.Context(), api)
	if apierrors.IsForbidden(err) {
		command.PrintErrln("The controller is not fully checked:", clip.Line(err.Error()))
		err = nil
	}
	return errors.Join(append(faults, err)...)
}

func checkNodes(command *cobra.Command, api *client.Client, node string, asJSON bool) error {
	checkups, summary, err := api.Doctor(command.Context(), node)
	if err != nil {
		return err
	}
	slices.SortFunc(checkups, func(a, b logapi.DoctorReport) int { return strings.Compare(a.Node, b.Node) })
	if asJSON {
		err = writeJSON(command.OutOrStdout(), checkups)
	} else {
		err = writeCheckups(command.OutOrStdout(), checkups, len(summary.Problems))
	}
	if err := cmp.Or(err, reportProblems(command, summary)); err != nil {
		return err
	}
	if slices.ContainsFunc(checkups, hasFault) {
		return errors.New("some nodes have a fault")
	}
	return nil
}

func hasFault(checkup logapi.DoctorReport) bool {
	return slices.ContainsFunc(checkup.Findings, func(f logapi.Finding) bool { return f.Severity == severityFault })
}

// ailment is a finding that several nodes may share. Their messages differ in figures and names, so it keeps the first node's.
type ailment struct {
	logapi.Finding
	nodes []string
}

// ailmentsOf returns faults first.
func ailmentsOf(checkups []logapi.DoctorReport) (ailments []ailment) {
	for _, checkup := range checkups {
		for _, f := range checkup.Findings {
			at := slices.IndexFunc(ailments, func(a ailment) bool { return a.Check == f.Check && a.Severity == f.Severity && a.Remedy == f.Remedy })
			switch {
			case f.Severity == severityOK:
			case at < 0:
				ailments = append(ailments, ailment{Finding: f, nodes: []string{checkup.Node}})
			case !slices.Contains(ailments[at].nodes, checkup.Node):
				ailments[at].nodes = append(ailments[at].nodes, checkup.Node)
			}
		}
	}
	slices.SortStableFunc(ailments, func(a, b ailment) int { return strings.Compare(a.Severity, b.Severity) })
	return ailments
}

func writeCheckups(out io.Writer, checkups []logapi.DoctorReport, missing int) error {
	var text strings.Builder
	for _, a := range ailmentsOf(checkups) {
		fmt.Fprintln(&text, clip.Line(fmt.Sprintf("%s: %s, on %s", a.Severity, a.Check, clip.List(a.nodes))))
		for line := range strings.SplitSeq(a.nodes[0]+": "+a.Message, "\n") {
			fmt.Fprintln(&text, " ", clip.Line(line))
		}
		fmt.Fprintf(&text, "  To mend it: %s\n\n", clip.Line(a.Remedy))
	}
	var faulty, warned int
	for _, checkup := range checkups {
		if hasFault(checkup) {
			faulty++
		} else if len(ailmentsOf([]logapi.DoctorReport{checkup})) > 0 {
			warned++
		}
	}
	_, err := fmt.Fprintf(out, "%sNodes: %d healthy, %d with warnings, %d with faults, %d not checked\n",
		&text, len(checkups)-faulty-warned, warned, faulty, missing)
	return err
}
