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
	"github.com/sweepd/sweepd/logstore/filter"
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
	around           int
	count            bool
}

// AddFlags adds those of logs to a command, but for those that choose pods.
func AddFlags(command *cobra.Command) *Flags {
	f := addLineFlags(command)
	q, flags := &f.query, command.Flags()
	flags.StringVarP(&q.Filter.Query, "query", "q", "", "print only lines that match `QUERY`, such as 'timeout level>=warn'")
	flags.StringVarP(&q.Container, "container", "c", "", "the container's `NAME` (default the one that kubectl logs would choose)")
	flags.BoolVar(&q.AllContainers, "all-containers", false, "print all containers, init containers included")
	flags.StringVar(&q.UID, "uid", "", "the pod's `UID` or its start, if several pods had this name")
	flags.BoolVarP(&q.Previous, "previous", "p", false, "print the run before the newest, or in a crash loop the one that crashed last")
	flags.BoolVar(&q.AllRuns, "all-runs", false, "print every run that has logs, oldest first (the default for TYPE/NAME and -l)")
	flags.IntVar(&f.attempt, "run", 0, "print the run after `N` restarts")

	// Scripts for kubectl and stern pass these, to get what happens here anyway.
	flags.BoolVar(&f.noFollow, "no-follow", false, "")
	flags.Bool("all-pods", true, "")
	flags.Int("max-log-requests", 0, "")
	for _, name := range []string{"no-follow", "all-pods", "max-log-requests"} {
		flags.Lookup(name).Hidden = true
	}
	return f
}

// AddSearchFlags adds those of search to a command, but for those that choose pods.
func AddSearchFlags(command *cobra.Command) *Flags {
	f := addLineFlags(command)
	command.Flags().StringVarP(&f.query.Container, "container", "c", "", "search only the containers of this `NAME`")
	return f
}

func addLineFlags(command *cobra.Command) *Flags {
	f := &Flags{command: command}
	q, flags := &f.query, command.Flags()
	flags.StringArrayVarP(&q.ExcludeContainers, "exclude-container", "E", nil, "print all containers but the one of this `NAME`; may be repeated")
	flags.StringVar(&f.since, "since", "", "print only lines newer than `DURATION`, such as 5m or 2d")
	flags.StringVar(&f.sinceTime, "since-time", "", "print only lines from `TIME` on, in RFC 3339")
	flags.StringVar(&f.until, "until", "", "print only lines older than `DURATION`")
	flags.StringVar(&f.untilTime, "until-time", "", "print only lines up to `TIME`, in RFC 3339")
	flags.StringArrayVar(&f.grep, "grep", nil, "print only lines that match `REGEXP`; (?i) at its start ignores case; may be repeated")
	flags.StringArrayVarP(&q.Filter.Include, "include", "i", nil, "the same as --grep `REGEXP`")
	flags.StringArrayVarP(&q.Filter.Exclude, "exclude", "e", nil, "leave out lines that match `REGEXP`; may be repeated")
	flags.IntVar(&q.Filter.Before, "before", 0, "also print `N` lines of the same container before each match")
	flags.IntVar(&q.Filter.After, "after", 0, "also print `N` lines of the same container after each match")
	flags.IntVarP(&f.around, "around", "C", 0, "the same as --before `N` --after N")
	flags.BoolVar(&f.count, "count", false, "print how many lines of each container pass the filters, and not the lines")
	flags.IntVar(&q.Filter.Tail, "tail", -1, "print only the last `N` of each container's lines that pass the filters; -1 is all")
	flags.BoolVarP(&q.Follow, "follow", "f", false, "go on printing, through restarts and new pods, until the chosen pods can write no more")

	flags.BoolVarP(&f.format.Timestamps, "timestamps", "t", false, "start each line with its time")
	flags.BoolVar(&f.format.Prefix, "prefix", false, "start each line with its pod and container (the default for several)")
	flags.Int64Var(&f.format.LimitBytes, "limit-bytes", 0, "stop after `N` bytes; 0 is no limit")
	flags.StringVarP(&f.output, "output", "o", "text", "`FORMAT`: text, json for an object a line, or raw for text without prefixes")
	flags.StringVar(&f.colour, "color", "auto", "`WHEN` to colour prefixes and matches: auto, always or never")
	flags.BoolVar(&q.IgnoreErrors, "ignore-errors", false, "exit with status 0 even if nodes or lines are missing")

	for name, choices := range map[string][]string{"output": outputChoices, "color": colourChoices} {
		_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
	return f
}

// Search checks the flags, and returns what to read: all runs of all containers, unless the flags name one.
func (f *Flags) Search(query string, selection logapi.Selection, now time.Time) (merge.Query, error) {
	if strings.TrimSpace(query) == "" {
		return merge.Query{}, errors.New("the query is empty")
	}
	f.query.Filter.Query, f.query.AllRuns, f.query.AllContainers = query, true, f.query.Container == ""
	return f.Query(selection, now)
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
	for name, lines := range map[string]*int{"before": &q.Filter.Before, "after": &q.Filter.After} {
		if !f.command.Flags().Changed(name) {
			*lines = f.around
		}
	}
	var sinceErr, untilErr error
	q.Filter.Since, sinceErr = moment("since", f.since, f.sinceTime, now)
	q.Filter.Until, untilErr = moment("until", f.until, f.untilTime, now)
	return q, errors.Join(sinceErr, untilErr, pointAt(q.Filter.Query, q.Filter.Check()), f.check(q))
}

func (f *Flags) check(q merge.Query) error {
	switch ends := !q.Filter.Until.IsZero(); {
	case q.Previous && q.AllRuns || q.Attempt != nil && (q.Previous || q.AllRuns):
		return errors.New("give only one of --previous, --run and --all-runs")
	case q.AllContainers && q.Container != "":
		return errors.New("give only one of --container, and --all-containers or --exclude-container")
	case q.Filter.Before+q.Filter.After > 0 && !q.Filter.HasPatterns():
		return errors.New("--before, --after and -C need something to match: give -q or --grep")
	case f.count && (q.Follow || q.Filter.HasContext()):
		return errors.New("--count does not go with --follow, --before, --after or -C")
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

// pointAt adds the part of a bad query from the place of its fault on.
func pointAt(query string, err error) error {
	bad, isBad := errors.AsType[*filter.QueryError](err)
	if characters := []rune(query); isBad && bad.Position <= len(characters) {
		return fmt.Errorf("%w\nthe query from there: %.60s", err, string(characters[bad.Position-1:]))
	}
	return err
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
	format.Terminal = isTerminal(out)
	format.JSON = f.output == "json"
	if !f.command.Flags().Changed("prefix") {
		format.Prefix = f.output == "text" && (q.Selection.Pod == "" || q.AllContainers)
	}
	format.PrefixNamespace = q.Selection.Namespace == ""
	wantsColour := format.Terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	format.Colour = f.colour == "always" || f.colour == "auto" && wantsColour
	format.Groups = q.Filter.HasContext() && f.output == "text"
	if format.Colour && !format.JSON {
		format.Highlight, _ = q.Filter.Matcher() // Query has checked the filter.
	}
	return format
}

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
