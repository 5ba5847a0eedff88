package web

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
)

// podList serves both the list of workloads and the view of writers. Each workload's pods come newest first, and deleted ones last.
type podList struct {
	Pods  []pod `json:"pods"`
	Notes notes `json:"notes"`
}

type pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	Node      string `json:"node"`
	// Workload is KIND/NAME of the topmost owner, if there is one.
	Workload string `json:"workload"`
	Status   string `json:"status"`
	// Exit says how it last ended, or why it never started.
	Exit       string            `json:"exit"`
	Failed     bool              `json:"failed"`
	Labels     map[string]string `json:"labels,omitempty"`
	Containers []container       `json:"containers"`
}

type container struct {
	Name           string         `json:"name"`
	BytesPerSecond int64          `json:"bytesPerSecond"`
	Loud           bool           `json:"loud"`
	DiskBytes      int64          `json:"diskBytes"`
	Oldest         int64          `json:"oldest"`
	Readers        logapi.Readers `json:"readers,omitempty"`
}

func (s *Server) pods(ctx context.Context, values url.Values) (podList, error) {
	query, err := parseQuery(values)
	if err != nil {
		return podList{}, err
	}
	selection := query.NarrowSelection()
	selection.NodesOnly = values.Has("nodesOnly")
	found, err := s.options.Source.Find(ctx, selection)
	if err != nil {
		return podList{}, err
	}
	slices.SortFunc(found.Pods, func(a, b logapi.Pod) int {
		return cmp.Or(
			cmp.Compare(a.Namespace, b.Namespace), lastIf(len(a.Owners) == 0)-lastIf(len(b.Owners) == 0),
			cmp.Compare(workloadOf(a), workloadOf(b)), lastIf(!a.Deleted.IsZero())-lastIf(!b.Deleted.IsZero()),
			b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name),
		)
	})
	list := podList{Pods: []pod{}, Notes: notes{}}
	for _, p := range found.Pods {
		list.Pods = append(list.Pods, describePod(p))
	}
	for _, message := range slices.Concat(merge.DescribeProblems(found.Problems), found.Notes) {
		list.Notes.add(message)
	}
	list.Notes.add(merge.DeletedNodesNote(found.Summary, time.Time{}))
	return list, nil
}

func lastIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func workloadOf(p logapi.Pod) string {
	if len(p.Owners) == 0 {
		return ""
	}
	top := p.Owners[len(p.Owners)-1]
	return strings.ToLower(top.Kind) + "/" + top.Name
}

func describePod(p logapi.Pod) pod {
	described := pod{
		Namespace: p.Namespace, Name: p.Name, UID: p.UID, Node: p.Node, Workload: workloadOf(p), Status: p.Status(),
		Labels: p.Labels, Containers: []container{},
	}
	described.Exit, described.Failed = exitOf(p)
	for _, c := range p.Containers {
		sum := container{Name: c.Name, BytesPerSecond: c.BytesPerSecond, Loud: c.Loud, Readers: c.Readers}
		var oldest time.Time
		for _, run := range c.Runs {
			sum.DiskBytes += run.DiskBytes
			oldest = earlier(oldest, run.Oldest)
		}
		sum.Oldest = milliseconds(oldest)
		described.Containers = append(described.Containers, sum)
	}
	return described
}

func exitOf(p logapi.Pod) (text string, failed bool) {
	cause := p.Cause
	for _, c := range p.Containers {
		cause = cmp.Or(cause, c.Cause)
	}
	switch last := p.Outcome(); {
	case cause != "":
		return cause, true
	case last.ExitCode == nil:
		return "", false
	case *last.ExitCode == 0:
		return cmp.Or(last.Reason, "Completed"), false
	default:
		return fmt.Sprintf("%s (exit %d)", cmp.Or(last.Reason, "Error"), *last.ExitCode), true
	}
}
