package plan

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/controller"
	"github.com/sweepd/sweepd/internal/clip"
)

// maxWaiting bounds the table of what is not due yet, which can be most of a cluster.
const maxWaiting = 50

// meanings put the reasons for which an object stays into words.
var meanings = map[string]string{
	"excluded_namespace": "its namespace is in excludeNamespaces",
	"keep":               "it has sweepd.io/keep",
	"keep_contents":      "its namespace has sweepd.io/keep-contents",
	"terminating":        "it is being deleted already",
	"namespace_unknown":  "its namespace is not known",
	"bad_keys":           "a label or annotation is misspelt or misplaced",
	"opted_out":          "it has sweepd.io/collect set to false",
	"own_lease":          "its Job has a lease",
	"pod_lease":          "its pods have a lease",
	"lease_invalid":      "its lease cannot be read",
	"lease_held":         "its lease came back with a rollback or a copy",
	"cleanup_failed":     "its cleanup Job has not succeeded",
	"wants_cleanup":      "it asks for a cleanup Job, which only a lease runs",
	"lease_inherited":    "its lease is a copy of its owner's",
	"rule":               "a rule decides on its Job",
	"rule_keep":          "a rule keeps it",
	"rule_error":         "a rule's condition failed on it",
	"rule_unresolved":    "a rule that might be meant for it names a resource that is not found",
	"rule_held":          "its rule waits to be confirmed",
	"keep_last":          "it is among the newest of its group",
	"no_group":           "it has no owner to be grouped by",
	"in_use":             "a pod or a workload refers to it",
	"no_rule":            "no rule matches it",
	"out_of_step":        "something that its verdict needs could not be read",
	"unfinished":         "it has not finished",
	"no_ttl":             "no TTL is set for its outcome",
	"no_finish_time":     "its status does not say when it finished",
	"own_ttl":            "it has its own ttlSecondsAfterFinished",
	"retry":              "it is a retry within its CronJob's limits",
	"history":            "it is within its CronJob's history limit",
	"chain_needs_it":     "its outcome is not yet recorded on its CronJob",
	"owned":              "it has an owner",
	"managed":            "it has a GitOps or Helm marker",
	"static":             "it is a static pod",
	"job_needs_it":       "its Job still needs it",
	"job_unknown":        "its Job was not found",
	"node_exists":        "its Node exists",
	"no_node_name":       "it names no Node",
	"sweep_refused":      "too many objects look stale",
	"not_covered":        "no rule, lease or setting applies to it",
}

func writePlan(out io.Writer, p *controller.Plan) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(p.Delete)+len(p.Wait) > 0 {
		fmt.Fprintln(table, "ACTION\tKIND\tNAME\tDUE\tBY")
		for _, items := range [][]controller.Item{p.Delete, p.Wait[:min(len(p.Wait), maxWaiting)]} {
			for _, item := range items {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", action(item), item.Kind, name(item), when(item.Due, p.At), item.By)
			}
		}
		if more := len(p.Wait) - maxWaiting; more > 0 {
			fmt.Fprintf(table, "and %d more that are not due yet, which -o json lists\n", more)
		}
		fmt.Fprintln(table)
	}
	staying := 0
	if len(p.Keep) > 0 {
		fmt.Fprintln(table, "STAY\tKIND\tBY\tBECAUSE")
		for _, stay := range p.Keep {
			staying += stay.Count
			fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", stay.Count, stay.Kind, cmp.Or(stay.By, "-"), cmp.Or(meanings[stay.Reason], stay.Reason))
		}
		fmt.Fprintln(table)
	}
	for _, stay := range p.Keep {
		if stay.Detail != "" {
			fmt.Fprintf(table, "%s.\n", stay.Detail)
		}
	}
	fmt.Fprintf(table, "Due now: %d. Not due yet: %d. Staying: %d.", len(p.Delete), len(p.Wait), staying)
	switch {
	case p.OnlyNamespace != "":
		fmt.Fprintf(table, " Looked only at the namespace %s, and not at nodeObjects.", clip.Name(p.OnlyNamespace))
	case len(p.ExcludeNamespaces) > 0:
		fmt.Fprintf(table, " Not looked at: %s.", clip.List(p.ExcludeNamespaces))
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func writeAnswer(out io.Writer, a controller.Answer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	subject, due := a.Kind+" "+name(a.Item), when(a.Due, time.Now())
	switch a.Action {
	case controller.Gone:
		fmt.Fprintf(table, "%s was deleted at %s.\nEvent:\t%s\n", subject, due, clip.Name(a.Reason))
	case controller.Delete:
		if !a.Due.IsZero() {
			due = "since " + due
		}
		fmt.Fprintf(table, "%s is due %s.\n", subject, due)
	case controller.Wait:
		fmt.Fprintf(table, "%s is not due yet: it goes at %s.\n", subject, due)
	case controller.Keep:
		fmt.Fprintf(table, "%s stays: %s.\n", subject, cmp.Or(meanings[a.Reason], a.Reason))
	}
	if a.By != "" {
		fmt.Fprintf(table, "By:\t%s\n", a.By)
	}
	if a.Detail != "" {
		fmt.Fprintf(table, "Detail:\t%s\n", clip.Line(a.Detail))
	}
	if a.DryRun {
		fmt.Fprintln(table, "Dry run:\tthe deletion is only logged")
	}
	if len(a.Rules) > 0 {
		fmt.Fprintln(table, "\nRULE\tRESULT")
	}
	for _, trial := range a.Rules {
		fmt.Fprintf(table, "%s\t%s\n", trial.Rule, trial.Result)
	}
	return table.Flush()
}

func name(i controller.Item) string {
	return clip.Name(gc.Object{Namespace: i.Namespace, Name: i.Name}.String())
}

func action(i controller.Item) string {
	if i.DryRun {
		return string(i.Action) + " (dry run)"
	}
	return string(i.Action)
}

func when(at, now time.Time) string {
	switch stamp := at.UTC().Format(time.RFC3339); {
	case at.IsZero():
		return "now"
	case at.After(now):
		return stamp + " (in " + duration.HumanDuration(at.Sub(now)) + ")"
	default:
		return stamp + " (" + duration.HumanDuration(now.Sub(at)) + " ago)"
	}
}
