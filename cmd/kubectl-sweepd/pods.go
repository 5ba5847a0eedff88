package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/client"
)

func podsCommand(cluster *cluster) *cobra.Command {
	command := &cobra.Command{
		Use:     "pods [POD | TYPE/NAME]",
		Aliases: []string{"pod", "po"},
		Short:   "List the pods that have logs, deleted ones too, with their owners and exit codes",
		Example: `  kubectl sweepd pods
  kubectl sweepd pods cronjob/nightly -o wide
  kubectl sweepd pods -A -l app=web -o json`,
		Args: cobra.MaximumNArgs(1),
	}
	scope, header := addScopeFlags(command, cluster), addHeadersFlag(command)
	output := addChoice(command, "output", "o", "the format", "table", "wide", "json")
	command.RunE = func(command *cobra.Command, args []string) error {
		return scope.list(command, args, func(_ *client.Client, pods []logapi.Pod) error {
			slices.SortFunc(pods, func(a, b logapi.Pod) int {
				return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
			})
			if output.value == "json" {
				return writeJSON(command.OutOrStdout(), pods)
			}
			// The first column is the namespace, and the last two are for -o wide.
			columns := func(all ...string) []string {
				if output.value != "wide" {
					all = all[:len(all)-2]
				}
				if !scope.allNamespaces {
					all = all[1:]
				}
				return all
			}
			var rows [][]string
			for _, pod := range pods {
				rows = append(rows, columns(podRow(pod)...))
			}
			names := columns("NAMESPACE", "NAME", "STATUS", "OWNER", "NODE", "RESTARTS", "ENDED", "EXIT", "REASON", "LOGS", "CONTAINERS", "UID")
			return writeTable(command.OutOrStdout(), header(names), rows)
		})
	}
	return command
}

func podRow(pod logapi.Pod) []string {
	var owner, ended, exitCode string
	if len(pod.Owners) > 0 {
		top := pod.Owners[len(pod.Owners)-1]
		owner = strings.ToLower(top.Kind) + "/" + top.Name
	}
	last := outcomeOf(pod)
	if last.ExitCode != nil {
		exitCode = strconv.Itoa(*last.ExitCode)
	}
	if at := cmp.Or(last.Finished, pod.Deleted); !at.IsZero() {
		ended = at.UTC().Format(time.RFC3339)
	}
	var containers []string
	var restarts, files int
	var bytes int64
	for _, container := range pod.Containers {
		containers = append(containers, container.Name)
		for _, run := range container.Runs {
			files, bytes = files+run.Files, bytes+run.DiskBytes
		}
		if len(container.Runs) > 0 {
			restarts += container.Runs[len(container.Runs)-1].Attempt
		}
	}
	logs := size(bytes)
	if files == 0 {
		logs = "dropped"
	}
	return []string{
		pod.Namespace, pod.Name, statusOf(pod), owner, pod.Node, strconv.Itoa(restarts),
		ended, exitCode, last.Reason, logs, strings.Join(containers, ","), pod.UID,
	}
}

func statusOf(pod logapi.Pod) string {
	if !pod.Deleted.IsZero() {
		return "Deleted"
	}
	status := "Exited"
	for _, container := range pod.Containers {
		if runs := container.Runs; container.Waiting {
			status = "Waiting"
		} else if len(runs) > 0 && runs[len(runs)-1].ExitCode == nil {
			return "Running"
		}
	}
	return status
}

// outcomeOf returns the last exit of the default container. It takes another's if that failed while
// the default one did not, so that a failed init container shows. It is blank if there is none.
func outcomeOf(pod logapi.Pod) logapi.Run {
	var own, failure logapi.Run
	for _, container := range pod.Containers {
		var last logapi.Run
		for _, run := range container.Runs {
			if run.ExitCode != nil {
				last = run
			}
		}
		if container.Name == pod.DefaultContainer {
			own = last
		} else if last.ExitCode != nil && *last.ExitCode != 0 && !last.Finished.Before(failure.Finished) {
			failure = last
		}
	}
	// A sidecar is killed after the work is done, which is no failure of the pod.
	if failure.ExitCode != nil && (own.ExitCode == nil || *own.ExitCode == 0 && failure.Finished.Before(own.Finished)) {
		return failure
	}
	return own
}
