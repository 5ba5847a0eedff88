// Package logs has the flags, arguments and printing that `kubectl sweepd logs` and `sweepd logs` share.
package logs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
)

var (
	colourChoices = []string{"auto", "always", "never"}
	outputChoices = []string{"text", "json", "raw"}
)

// Flags are the flags of a logs command.
type Flags struct {
	command *cobra.Command
	query   merge.Query
	format  format

	attempt          int
	grep             []string
	since, sinceTime string
	until, untilTime string
	output, colour   string
	noFollow         bool
}

// AddFlags adds them to a command, but for those that choose pods.
func AddFlags(command *cobra.Command) *Flags {
	f := &Flags{command: command}
	q, flags := &f.query, command.Flags()
	flags.StringVarP(&q.Container, "container", "c", "", "the container's `NAME` (default the one that kubectl logs would choose)")
	flags.BoolVar(&q.AllContainers, "all-containers", false, "print all containers, init containers included")
	flags.StringArrayVarP(&q.ExcludeContainers, "exclude-container", "E", nil, "print all containers but the one of this `NAME`; may be repeated")
	flags.StringVar(&q.UID, "uid", "", "the pod's `UID` or its start, if several pods had this name")
	flags.BoolVarP(&q.Previous, "previous", "p", false, "print the run before the newest, or in a crash loop the one that crashed last")
	flags.BoolVar(&q.AllRuns, "all-runs", false, "print every run that has logs, oldest first (the default for TYPE/NAME and -l)")
	flags.IntVar(&f.attempt, "run", 0, "print the run after `N` restarts")

	flags.StringVar(&f.since, "since", "", "print only lines newer than `DURATION`, such as 5m or 2d")
	flags.StringVar(&f.sinceTime, "since-time", "", "print only lines from `TIME` on, in RFC 3339")
	flags.StringVar(&f.until, "until", "", "print only lines older than `DURATION`")
	flags.StringVar(&f.untilTime, "until-time", "", "print only lines up to `TIME`, in RFC 3339")
	flags.StringArrayVar(&f.grep, "grep", nil, "print only lines that match `REGEXP`; (?i) at its start ignores case; may be repeated")
	flags.StringArrayVarP(&q.Filter.Include, "include", "i", nil, "the same as --grep `REGEXP`")
	flags.StringArrayVarP(&q.Filter.Exclude, "exclude", "e", nil, "leave out lines that match `REGEXP`; may be repeated")
	flags.IntVar(&q.Filter.Tail, "tail", -1, "print only the last `N` of each container's lines that pass the filters; -1 is all")
	flags.BoolVarP(&q.Follow, "follow", "f", false, "go on printing, through restarts and new pods, until the chosen pods can write no more")

	flags.BoolVarP(&f.format.Timestamps, "timestamps", "t", false, "start each line with its time")
	flags.BoolVar(&f.format.Prefix, "prefix", false, "start each line with its pod and container (the default for several)")
	flags.Int64Var(&f.format.LimitBytes, "limit-bytes", 0, "stop after `N` bytes; 0 is no limit")
	flags.StringVarP(&f.output, "output", "o", "text", "`FORMAT`: text, json for an object a line, or raw for text without prefixes")
	flags.StringVar(&f.colour, "color", "auto", "`WHEN` to colour the prefixes: auto, always or never")
	flags.BoolVar(&q.IgnoreErrors, "ignore-errors", false, "exit with status 0 even if nodes or lines are missing")

	// Scripts for kubectl and stern pass these, to get what happens here anyway.
	flags.BoolVar(&f.noFollow, "no-follow", false, "")
	flags.Bool("all-pods", true, "")
	flags.Int("max-log-requests", 0, "")
	for _, name := range []string{"no-follow", "all-pods", "max-log-requests"} {
		flags.Lookup(name).Hidden = true
	}
	for name, choices := range map[string][]string{"output": outputChoices, "color": colourChoices} {
		_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
	return f
}

// Query checks the flags, and returns what to read.
func (f *Flags) Query(selection logapi.Selection, now time.Time) (merge.Query, error) {
	q := f.query
	q.Selection = selection
	q.AllContainers = q.AllContainers || len(q.ExcludeContainers) > 0
	q.Filter.Include = slices.Concat(f.grep, q.Filter.Include)
	if f.command.Flags().Changed("run") {
		q.Attempt = &f.attempt
	}
	var sinceErr, untilErr error
	q.Filter.Since, sinceErr = moment("since", f.since, f.sinceTime, now)
	q.Filter.Until, untilErr = moment("until", f.until, f.untilTime, now)
	return q, errors.Join(sinceErr, untilErr, q.Filter.Check(), f.check(q))
}

func (f *Flags) check(q merge.Query) error {
	switch ends := !q.Filter.Until.IsZero(); {
	case q.Previous && q.AllRuns || q.Attempt != nil && (q.Previous || q.AllRuns):
		return errors.New("give only one of --previous, --run and --all-runs")
	case q.AllContainers && q.Container != "":
		return errors.New("give only one of --container, and --all-containers or --exclude-container")
	case q.Filter.Tail < -1:
		return errors.New("--tail must be -1 or more")
	case f.format.LimitBytes < 0:
		return errors.New("--limit-bytes must be 0 or more")
	case q.Follow && (ends || f.noFollow):
		return errors.New("--follow has no end, so it does not go with --until, --until-time or --no-follow")
	case ends && q.Filter.Until.Before(q.Filter.Since):
		return errors.New("the window ends before it starts: --since 2h --until 1h is the hour before the last")
	case !slices.Contains(outputChoices, f.output):
		return fmt.Errorf("--output must be text, json or raw, not %q", f.output)
	case !slices.Contains(colourChoices, f.colour):
		return fmt.Errorf("--color must be auto, always or never, not %q", f.colour)
	}
	return nil
}

// moment reads the pair of flags --NAME and --NAME-time. As in kubectl, a duration of zero is no limit.
func moment(name, ago, at string, now time.Time) (time.Time, error) {
	switch {
	case ago != "" && at != "":
		return time.Time{}, fmt.Errorf("give only one of --%[1]s and --%[1]s-time", name)
	case at != "":
		parsed, err := time.Parse(time.RFC3339, strings.TrimSpace(at))
		if err != nil {
			return time.Time{}, fmt.Errorf("--%s-time: %q is not a time such as 2026-01-02T15:04:05Z", name, at)
		}
		return parsed, nil
	case ago == "":
		return time.Time{}, nil
	}
	duration, err := units.ParseDuration(ago)
	if err != nil {
		return time.Time{}, fmt.Errorf("--%s: %w", name, err)
	} else if duration == 0 {
		return time.Time{}, nil
	}
	return now.Add(-duration.Std()), nil
}

// formatFor returns how to print a query's lines to out.
func (f *Flags) formatFor(q merge.Query, out io.Writer) format {
	format := f.format
	file, isFile := out.(*os.File)
	format.Terminal = isFile && term.IsTerminal(int(file.Fd()))
	format.JSON = f.output == "json"
	if !f.command.Flags().Changed("prefix") {
		format.Prefix = f.output == "text" && (q.Selection.Pod == "" || q.AllContainers)
	}
	format.PrefixNamespace = q.Selection.Namespace == ""
	wantsColour := format.Terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	format.Colour = f.colour == "always" || f.colour == "auto" && wantsColour
	return format
}
