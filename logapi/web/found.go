package web

import (
	"context"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
)

// A round reads at most so many containers of one node, and of all. By default a user may read 24 and 300 at once,
// which a page, its histogram and a tail share.
const roundOnNode, roundInAll = 8, 96

// foundPods is a source that repeats its first answer to Find, so that a page's windows cost one search of the nodes.
type foundPods struct {
	logapi.Source
	found logapi.Found
}

func findOnce(ctx context.Context, source logapi.Source, query merge.Query) (foundPods, error) {
	found, err := source.Find(ctx, query.NarrowSelection())
	return foundPods{Source: source, found: found}, err
}

func (f foundPods) Find(context.Context, logapi.Selection) (logapi.Found, error) {
	return logapi.Found{Pods: slices.Clone(f.found.Pods), Summary: f.found.Summary}, nil
}

// extent is zero if the pods have no lines.
func (f foundPods) extent() (oldest, newest time.Time) {
	for _, pod := range f.found.Pods {
		for _, container := range pod.Containers {
			for _, run := range container.Runs {
				oldest, newest = earlier(oldest, run.Oldest), later(newest, run.Newest)
			}
		}
	}
	return oldest, newest
}

// rounds divides the pods, so that a namespace of any size can be read within the log API's limits on streams.
// The reader must order the lines of different rounds. There is always a round.
func (f foundPods) rounds(query merge.Query) []foundPods {
	if query.Selection.Pod != "" {
		return []foundPods{f} // Which pod of that name is meant depends on the others.
	}
	type round struct {
		pods   []logapi.Pod
		onNode map[string]int
		inAll  int
	}
	var rounds []*round
	var silent []logapi.Pod
	// open is the first round that may have room for a node.
	open := map[string]int{}
	for _, pod := range f.found.Pods {
		streams := streamsOf(pod, query)
		if streams == 0 {
			silent = append(silent, pod)
			continue
		}
		hasRoom := func(r *round) bool { return r.onNode[pod.Node]+streams <= roundOnNode && r.inAll+streams <= roundInAll }
		at := open[pod.Node]
		for at < len(rounds) && !hasRoom(rounds[at]) {
			at++
		}
		if at == len(rounds) {
			rounds = append(rounds, &round{onNode: map[string]int{}})
		}
		open[pod.Node] = at
		rounds[at].pods = append(rounds[at].pods, pod)
		rounds[at].onNode[pod.Node] += streams
		rounds[at].inAll += streams
	}
	if len(rounds) <= 1 {
		return []foundPods{f}
	}
	// They cost no stream, and may have something to say, such as why they did not start.
	rounds[0].pods = append(rounds[0].pods, silent...)
	var sources []foundPods
	for _, r := range rounds {
		sources = append(sources, foundPods{Source: f.Source, found: logapi.Found{Pods: r.pods, Summary: f.found.Summary}})
	}
	return sources
}

// streamsOf counts the pod's containers that the query reads.
func streamsOf(pod logapi.Pod, query merge.Query) (streams int) {
	hasLines := func(run logapi.Run) bool {
		return !run.Oldest.IsZero() && query.Filter.Overlaps(run.Oldest, run.Newest)
	}
	for _, container := range pod.Containers {
		isChosen := query.AllContainers || container.Name == query.Container
		if isChosen && slices.ContainsFunc(container.Runs, hasLines) {
			streams++
		}
	}
	return streams
}
