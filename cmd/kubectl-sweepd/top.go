package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/logs"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/client"
)

// group is what a row of `top` sums up. The fields that it is not grouped by are empty.
type group struct {
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
	Node      string `json:"node,omitempty"`
}

// usage is an item of `top -o json`.
type usage struct {
	group
	BytesPerSecond int64 `json:"bytesPerSecond"`
	// Loud is set if one of the containers floods its log.
	Loud      bool  `json:"loud"`
	Files     int   `json:"files"`
	DiskBytes int64 `json:"diskBytes"`
	// Oldest is the time of the oldest line, and absent if there is none.
	Oldest time.Time `json:"oldest,omitzero"`
	// Readers have their lags in all the containers added up.
	Readers logapi.Readers `json:"readers,omitempty"`
	// Disk is for the row of a node, and covers all namespaces.
	Disk *logapi.Disk `json:"disk,omitempty"`
}

func topCommand(cluster *cluster) *cobra.Command {
	command := &cobra.Command{
		Use:   "top [POD | TYPE/NAME]",
		Short: "Show who writes most, how far back each history reaches, and what fills a node's disk",
		Example: `  kubectl sweepd top
  kubectl sweepd top -A --by namespace
  kubectl sweepd top -A --by node`,
		Args: cobra.MaximumNArgs(1),
	}
	scope, header := addScopeFlags(command, cluster), addHeadersFlag(command)
	scope.nodesOnly = true
	by := addChoice(command, "by", "", "what a row sums up", "container", "pod", "namespace", "node")
	output := addChoice(command, "output", "o", "the format", "table", "json")
	command.RunE = func(command *cobra.Command, args []string) error {
		return scope.list(command, args, func(api *client.Client, pods []logapi.Pod) error {
			usages := sumUp(pods, by.value)
			if by.value == "node" {
				for _, note := range addDisks(command.Context(), api, scope.node, usages) {
					logs.Notes(command)(note)
				}
			}
			if output.value == "json" {
				return writeJSON(command.OutOrStdout(), usages)
			}
			names, rows := topTable(usages, by.value, scope.allNamespaces || by.value == "namespace")
			return writeTable(command.OutOrStdout(), header(names), rows)
		})
	}
	return command
}

func topTable(usages []usage, level string, withNamespace bool) (names []string, rows [][]string) {
	names = group{Namespace: "NAMESPACE", Pod: "POD", Container: "CONTAINER", Node: "NODE"}.by(level).cells(withNamespace)
	names = append(names, "RATE", "LOUD", "FILES", "ON DISK", "HISTORY")
	withDisks := slices.ContainsFunc(usages, func(u usage) bool { return u.Disk != nil })
	if withDisks {
		names = append(names, diskColumns...)
	}
	names = append(names, "READERS", "LAG")
	for _, u := range usages {
		var loud string
		if u.Loud {
			loud = "yes"
		}
		row := append(u.cells(withNamespace), size(u.BytesPerSecond)+"/s", loud, strconv.Itoa(u.Files), size(u.DiskBytes), age(u.Oldest))
		if withDisks {
			row = append(row, diskCells(u.Disk)...)
		}
		readers, lags := u.Readers.Cells()
		rows = append(rows, append(row, readers, lags))
	}
	return names, rows
}

func (g group) by(level string) group {
	switch level {
	case "pod":
		g.Container = ""
	case "namespace":
		return group{Namespace: g.Namespace}
	case "node":
		return group{Node: g.Node}
	}
	return g
}

func (g group) cells(withNamespace bool) []string {
	if !withNamespace {
		g.Namespace = ""
	}
	return slices.DeleteFunc([]string{g.Namespace, g.Pod, g.Container, g.Node}, func(cell string) bool { return cell == "" })
}

// sumUp returns the loud first, then the fastest, and then the largest.
func sumUp(pods []logapi.Pod, level string) (usages []usage) {
	sums := map[group]usage{}
	for _, pod := range pods {
		for _, container := range pod.Containers {
			key := group{Namespace: pod.Namespace, Pod: pod.Name, Container: container.Name, Node: pod.Node}.by(level)
			sum := sums[key]
			sum.group = key
			sum.BytesPerSecond += container.BytesPerSecond
			sum.Loud = sum.Loud || container.Loud
			sum.Readers = sum.Readers.With(container.Readers...)
			for _, run := range container.Runs {
				sum.Files += run.Files
				sum.DiskBytes += run.DiskBytes
				if !run.Oldest.IsZero() && (sum.Oldest.IsZero() || run.Oldest.Before(sum.Oldest)) {
					sum.Oldest = run.Oldest
				}
			}
			sums[key] = sum
		}
	}
	for _, sum := range sums {
		if sum.Files > 0 {
			usages = append(usages, sum)
		}
	}
	slices.SortFunc(usages, func(a, b usage) int {
		switch {
		case a.Loud && !b.Loud:
			return -1
		case b.Loud && !a.Loud:
			return 1
		}
		byName := strings.Compare(strings.Join(a.cells(true), "/"), strings.Join(b.cells(true), "/"))
		return cmp.Or(cmp.Compare(b.BytesPerSecond, a.BytesPerSecond), cmp.Compare(b.DiskBytes, a.DiskBytes), byName)
	})
	return usages
}
