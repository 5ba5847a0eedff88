package node

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config/units"
)

// WriteTable writes the overview for people.
func (o Overview) WriteTable(out io.Writer, now time.Time) error {
	size := func(bytes int64) string { return units.Size(bytes).Rounded() }
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POD\tCONTAINER\tSTATE\tRATE\tLIVE/LIMIT\tFILES\tON DISK\tHISTORY\tREADERS\tLAG")
	for _, c := range o.Containers {
		limit := units.Size(c.LimitBytes).String()
		if c.LimitBytes == 0 {
			limit = "?" // The kubelet has not answered.
		}
		live, history := size(c.LiveBytes)+"/"+limit, "-"
		if c.livePath == "" {
			live = "-"
		}
		if !c.Oldest.IsZero() {
			history = duration.HumanDuration(max(now.Sub(c.Oldest), 0))
		}
		state := c.State
		if c.Loud {
			state += ",loud"
		}
		readers, lags := readersCells(c.Readers)
		fmt.Fprintf(table, "%s/%s\t%s\t%s\t%s/s\t%s\t%d\t%s\t%s\t%s\t%s\n",
			clip.Name(c.Namespace), clip.Name(c.Pod), clip.Name(c.Name), state, size(c.BytesPerSecond), live, c.Files, size(c.DiskBytes), history,
			clip.Name(readers), lags)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	t, budget := o.Totals, ""
	if t.BudgetBytes > 0 {
		budget = " of a " + units.Size(t.BudgetBytes).String() + " budget"
	}
	_, err := fmt.Fprintf(out, "\nTotal: %s, %s/s, %s, %s%s (archive %s), %s of %s free\n", count(t.Containers, "container"), size(t.BytesPerSecond),
		count(t.Files, "file"), size(t.DiskBytes), budget, size(t.ArchiveBytes), size(t.FreeBytes), size(t.FilesystemBytes))
	if err != nil {
		return err
	}
	d := o.Disk
	_, err = fmt.Fprintf(out, "Disk: %s used: logs %s, writable layers %s, images %s, other %s\n",
		size(d.UsedBytes), size(d.LogBytes), d.WritableLayers, d.Images, size(d.OtherBytes))
	return err
}

func readersCells(r *Readers) (names, lags string) {
	switch {
	case r == nil:
		return "-", "-"
	case len(r.List) == 0:
		return "none", "-"
	}
	return r.List.Cells()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
