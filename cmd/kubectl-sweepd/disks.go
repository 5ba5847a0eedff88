package main

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/client"
	"github.com/sweepd/sweepd/logapi/merge"
)

var diskColumns = []string{"DISK USED", "LOGS", "WRITABLE", "IMAGES", "OTHER"}

// diskCells are blank for a node that gave no figures.
func diskCells(disk *logapi.Disk) []string {
	if disk == nil {
		return make([]string, len(diskColumns))
	}
	used := size(disk.UsedBytes) + "/" + size(disk.SizeBytes)
	return []string{used, size(disk.LogBytes), disk.WritableLayers.String(), disk.Images.String(), size(disk.OtherBytes)}
}

// addDisks gives each node's row its disk. The rows are of use without, so a failure is only a note.
func addDisks(ctx context.Context, api *client.Client, node string, rows []usage) (notes []string) {
	if len(rows) == 0 {
		return nil
	}
	disks, summary, err := api.Disks(ctx, node)
	switch {
	case logapi.CodeOf(err) == http.StatusForbidden:
		return []string{"the nodes' disks are not shown: that takes get on pods/log in all namespaces"}
	case err != nil:
		return []string{"the nodes' disks are not shown: " + err.Error()}
	}

	byNode, failures := map[string]*logapi.Disk{}, map[string]string{}
	for _, disk := range disks {
		byNode[disk.Node] = &disk.Disk
		failures[disk.Node] = disk.Problem
	}
	for _, problem := range summary.Problems {
		failures[problem.Node] = "its disk is not shown: " + problem.Message
	}
	var problems []logapi.Problem
	for i, row := range rows {
		rows[i].Disk = byNode[row.Node]
		if message := failures[row.Node]; message != "" {
			problems = append(problems, logapi.Problem{Node: row.Node, Message: message})
		}
	}
	slices.SortFunc(problems, func(a, b logapi.Problem) int { return strings.Compare(a.Node, b.Node) })
	return merge.DescribeProblems(problems)
}
