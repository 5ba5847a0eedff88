package logs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
)

func (f *Flags) printCounts(source logapi.Source, q merge.Query, status *statusLine) error {
	const step = 24 * time.Hour // Only the totals are printed.
	counts, err := merge.Count(f.command.Context(), source, q, step, status.notesAbove(Notes(f.command)))
	if err != nil && !errors.Is(err, merge.ErrIncomplete) {
		return err
	}
	out := clip.Terminal(status.above(f.command.OutOrStdout()))
	return cmp.Or(writeCounts(out, f.output, q.Selection.Namespace == "", counts), err)
}

// writeCounts writes a table, an object for each container, or for raw only the total.
func writeCounts(out io.Writer, output string, withNamespace bool, all []merge.Counts) error {
	var total int64
	for _, counts := range all {
		total += counts.Total
	}
	switch output {
	case "raw":
		_, err := fmt.Fprintln(out, total)
		return err
	case "json":
		for _, counts := range all {
			if err := json.NewEncoder(out).Encode(counts); err != nil {
				return err
			}
		}
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "LINES\tCONTAINER")
	for _, counts := range all {
		name := "pod/" + counts.Pod + "/" + counts.Container
		if withNamespace {
			name = counts.Namespace + "/" + name
		}
		fmt.Fprintf(table, "%d\t%s\n", counts.Total, clip.Line(name))
	}
	fmt.Fprintf(table, "%d\ttotal\n", total)
	return table.Flush()
}
