package merge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/filter"
)

// start returns a time before which the target has no line, and false if it has none in the window.
func (t target) start(lines filter.Filter, follow bool) (start time.Time, hasLines bool) {
	for i, run := range t.runs {
		mayGrow := follow && i == len(t.runs)-1 && run.Files > 0
		inWindow := !run.Oldest.IsZero() && lines.Overlaps(run.Oldest, run.Newest)
		if (mayGrow || inWindow) && (!hasLines || run.Oldest.Before(start)) {
			start, hasLines = run.Oldest, true
		}
	}
	return start, hasLines
}

// losses describes the lines that are gone from the window.
func (t target) losses(lines filter.Filter) (messages []string) {
	var goneRuns []string
	for _, run := range t.runs {
		began := cmp.Or(run.Started, t.pod.Created)
		if run.Files == 0 {
			if run.ExitCode != nil && !failedToStart(run) && lines.Overlaps(began, run.Finished) {
				goneRuns = append(goneRuns, fmt.Sprint(run.Attempt))
			}
			continue
		}
		kept := cmp.Or(run.Oldest, run.Finished, time.Now())
		if run.Dropped == "" || !lines.Since.Before(kept) || !lines.Overlaps(run.Started, kept) {
			continue
		}
		verb := "has dropped"
		if run.Dropped == logapi.DroppedPerhaps {
			verb = "may have dropped"
		}
		messages = append(messages, fmt.Sprintf("%s: a limit %s the lines of run %d from before %s", t, verb, run.Attempt, stamp(kept)))
	}
	if len(goneRuns) > 0 {
		slices.Reverse(goneRuns)
		messages = append(messages, fmt.Sprintf("%s: the logs of these runs are no longer kept: %s", t, clip.List(goneRuns)))
	}
	return messages
}

// unsent describes the runs whose node went before it had sent their ends.
func (t target) unsent(lines filter.Filter) (messages []string) {
	for _, run := range t.runs {
		sent := cmp.Or(run.Newest, run.Started, t.pod.Created)
		if run.Unsent && lines.Overlaps(sent, cmp.Or(run.Finished, t.pod.Deleted, time.Now())) {
			messages = append(messages, fmt.Sprintf("%s: node %s has not sent the end of run %d, so lines after %s may be missing",
				t, t.pod.Node, run.Attempt, sent.UTC().Format(time.RFC3339Nano)))
		}
	}
	return messages
}
