package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config/units"
)

// choice is a flag's value that is one of a few words.
type choice struct {
	value   string
	allowed []string
}

// addChoice adds a flag whose default is the first that is allowed.
func addChoice(command *cobra.Command, name, short, usage string, allowed ...string) *choice {
	c := &choice{value: allowed[0], allowed: allowed}
	command.Flags().VarP(c, name, short, usage)
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(text string) error {
	if c.value = text; !slices.Contains(c.allowed, text) {
		return fmt.Errorf("must be one of: %s", strings.Join(c.allowed, ", "))
	}
	return nil
}

// list is the form of all output in JSON.
type list[T any] struct {
	Items []T `json:"items"`
}

func writeJSON[T any](out io.Writer, items []T) error {
	return cli.WriteJSON(out, list[T]{Items: append([]T{}, items...)})
}

// writeTable prints nothing if there are no rows, as kubectl does.
func writeTable(out io.Writer, header []string, rows [][]string) error {
	if len(rows) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range slices.Insert(rows, 0, header) {
		if row == nil {
			continue
		}
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = clip.Name(cell); cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// addHeadersFlag returns a function that gives nil in place of a header that is not wanted.
func addHeadersFlag(command *cobra.Command) func(header []string) []string {
	omit := command.Flags().Bool("no-headers", false, "print no header above the table")
	return func(header []string) []string {
		if *omit {
			return nil
		}
		return header
	}
}

func size(bytes int64) string { return units.Size(bytes).Rounded() }

// age is empty for the zero time.
func age(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(time.Since(at), 0))
}
