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
	last := pod.Outcome()
	if last.ExitCode != nil {
		exitCode = strconv.Itoa(*last.ExitCode)
	}
	if at := cmp.Or(last.Finished, pod.Deleted); !at.IsZero() {
		ended = at.UTC().Format(time.RFC3339)
	}
	var containers []string
	var restarts, files int
	var bytes int64
	ran := false
	for _, container := range pod.Containers {
		containers = append(containers, container.Name)
		for _, run := range container.Runs {
			files, bytes = files+run.Files, bytes+max(run.DiskBytes, run.BucketBytes)
		}
		if len(container.Runs) > 0 {
			ran = true
			restarts += container.Runs[len(container.Runs)-1].Attempt
		}
	}
	kept := size(bytes)
	if files == 0 && ran {
		kept = "dropped"
	} else if files == 0 {
		kept = ""
	}
	return []string{
		pod.Namespace, pod.Name, pod.Status(), owner, pod.Node, strconv.Itoa(restarts),
		ended, exitCode, last.Reason, kept, strings.Join(containers, ","), pod.UID,
	}
}
