package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/filter"
)

// Query says what to read.
type Query struct {
	Selection logapi.Selection
	// UID may be a prefix.
	UID, Container    string
	AllContainers     bool
	ExcludeContainers []string
	// Without one of these three, a named pod gives its newest run and other selections give all.
	Previous, AllRuns bool
	Attempt           *int

	Filter       filter.Filter
	Follow       bool
	IgnoreErrors bool
	// Progress, if set, is called now and then until the old lines are read, from the goroutine that gives them to the Output.
	Progress func(Progress)
	// Workload reads the pod or owner that the selection names. It is nil where there is no API server to ask.
	Workload func(context.Context) (logapi.Workload, error)
}

// Progress is how far a read is.
type Progress struct {
	// Done and Total count containers.
	Done, Total int
	// Reached is how far one of the others has been searched. It is zero if none has said.
	Reached time.Time
}

// namesPod reports whether the query is about one pod, and so behaves as `kubectl logs POD`.
func (q Query) namesPod() bool { return q.Selection.Pod != "" && q.Selection.Namespace != "" }

// NarrowSelection returns the selection with what lets the log API leave out nodes and pods that the query will not read.
func (q Query) NarrowSelection() logapi.Selection {
	selection := q.Selection
	selection.Newest, selection.NewestUID = q.namesPod(), q.UID
	if selection.Pod == "" {
		selection.Since = q.Filter.Since // The newest pod of a name is chosen whatever the window.
	}
	return selection
}

// discovers reports whether following goes on to new runs and pods.
func (q Query) discovers() bool { return q.Follow && !q.Previous && q.Attempt == nil }

func (q Query) namesJob() bool { return strings.EqualFold(q.Selection.Owner.Kind, "Job") }

// isOpenEnded reports whether any pod that is made later may match.
func (q Query) isOpenEnded() bool { return q.Selection.Pod == "" && q.Selection.Owner.Name == "" }

// wants reports whether the flags choose a container.
func (q Query) wants(pod logapi.Pod, c logapi.Container) bool {
	if q.AllContainers {
		return !slices.Contains(q.ExcludeContainers, c.Name)
	}
	return c.Name == cmp.Or(q.Container, pod.DefaultContainer, c.Name)
}

func (q Query) mayWrite(pod logapi.Pod) bool {
	return slices.ContainsFunc(pod.Containers, func(c logapi.Container) bool { return c.MayRun && q.wants(pod, c) })
}

// ChoiceError means that the query fits several things or none, and says what there is to choose from.
type ChoiceError string

func (e ChoiceError) Error() string { return string(e) }

// target is some runs of one container.
type target struct {
	pod       *logapi.Pod
	container string
	runs      []logapi.Run
	// repeat is for Request.Repeat.
	repeat int
}

func (t target) String() string { return t.pod.Namespace + "/" + t.pod.Name + "/" + t.container }

// onNode is String with the node, if that has a name.
func (t target) onNode() string {
	if t.pod.Node == "" {
		return t.String()
	}
	return t.String() + " on node " + t.pod.Node
}

// choosePods chooses among the pods that were found, and sorts them by age.
func (q Query) choosePods(pods []logapi.Pod, note func(string)) []logapi.Pod {
	found := len(pods)
	pods = slices.DeleteFunc(pods, func(p logapi.Pod) bool { return !strings.HasPrefix(p.UID, q.UID) })
	if found > 0 && len(pods) == 0 {
		note(fmt.Sprintf("--uid %s matches none of the %d pods that were found", q.UID, found))
	}
	now := time.Now() // A pod with neither a record nor a line has only just started.
	created := func(p logapi.Pod) time.Time { return cmp.Or(p.Created, p.Deleted, now) }
	slices.SortFunc(pods, func(a, b logapi.Pod) int { return cmp.Or(created(a).Compare(created(b)), cmp.Compare(a.Name, b.Name)) })
	if q.namesPod() && len(pods) > 1 {
		var others []string
		for _, pod := range slices.Backward(pods[:len(pods)-1]) {
			others = append(others, fmt.Sprintf("%s (created %s)", pod.UID, stamp(created(pod))))
		}
		pods = pods[len(pods)-1:]
		note(fmt.Sprintf("showing the newest pod named %s, %s; --uid chooses an earlier one: %s", pods[0].Name, pods[0].UID, clip.List(others)))
	}
	return pods
}

// plan chooses the pods' containers and runs.
func (q Query) plan(pods []logapi.Pod, note func(string)) ([]target, error) {
	for _, name := range q.ExcludeContainers {
		isNamed := func(c logapi.Container) bool { return c.Name == name }
		if len(pods) > 0 && !slices.ContainsFunc(pods, func(p logapi.Pod) bool { return slices.ContainsFunc(p.Containers, isNamed) }) {
			note(fmt.Sprintf("--exclude-container %s matches no container", name))
		}
	}
	var targets []target
	var lastErr error
	for i := range pods {
		containers, err := q.containersOf(pods[i], note)
		lastErr = cmp.Or(err, lastErr)
		for _, container := range containers {
			runs, err := q.runsOf(pods[i], container)
			if lastErr = cmp.Or(err, lastErr); len(runs) > 0 {
				targets = append(targets, target{pod: &pods[i], container: container.Name, runs: runs, repeat: repeatOf(container, runs)})
			}
		}
	}
	if len(targets) == 0 {
		return nil, lastErr
	}
	return targets, nil
}

func (q Query) containersOf(pod logapi.Pod, note func(string)) ([]logapi.Container, error) {
	var names, started []string
	for _, container := range pod.Containers {
		if names = append(names, container.Name); len(container.Runs) > 0 {
			started = append(started, container.Name)
		}
	}
	wanted := cmp.Or(q.Container, pod.DefaultContainer)
	at := slices.Index(names, wanted)
	switch {
	case q.AllContainers || wanted == "" && (len(names) == 1 || !q.namesPod()):
		chosen := slices.DeleteFunc(slices.Clone(pod.Containers), func(c logapi.Container) bool { return !q.wants(pod, c) })
		if len(chosen) == 0 && len(names) > 0 {
			return nil, ChoiceError(fmt.Sprintf("--exclude-container leaves none of the containers of pod %s: %s", pod.Name, clip.List(names)))
		}
		return chosen, nil
	case wanted == "":
		return nil, ChoiceError(fmt.Sprintf("pod %s has several containers; choose one with -c: %s", pod.Name, clip.List(names)))
	case at < 0:
		return nil, ChoiceError(fmt.Sprintf("pod %s has no container %s; choose one with -c: %s", pod.Name, wanted, clip.List(names)))
	case q.Container == "" && len(pod.Containers[at].Runs) == 0 && len(started) > 0:
		message := fmt.Sprintf("the container %s of pod %s has not started", wanted, pod.Name)
		if failed := failedContainers(pod); len(failed) > 0 {
			note(fmt.Sprintf("%s; showing %s, which failed", message, failed[len(failed)-1].Name))
			return failed[len(failed)-1:], nil
		}
		message += "; -c or --all-containers shows: " + clip.List(started)
		if !q.namesPod() {
			note(message)
		}
		return nil, errors.New(message)
	case q.Container == "" && len(names) > 1:
		note(fmt.Sprintf("Defaulted container %q out of: %s", wanted, clip.List(names)))
	}
	return pod.Containers[at : at+1], nil
}

func (q Query) runsOf(pod logapi.Pod, container logapi.Container) ([]logapi.Run, error) {
	runs, name := container.Runs, pod.Name+"/"+container.Name
	last := len(runs) - 1
	switch {
	case last < 0:
		return nil, fmt.Errorf("the container %s has not started", name)
	case q.Attempt != nil:
		var numbers []string
		for i, run := range slices.Backward(runs) {
			if numbers = append(numbers, fmt.Sprint(run.Attempt)); run.Attempt == *q.Attempt {
				return runs[i : i+1], nil
			}
		}
		return nil, ChoiceError(fmt.Sprintf("the container %s has no run %d; choose one with --run: %s", name, *q.Attempt, clip.List(numbers)))
	case q.Previous && container.Waiting && runs[last].ExitCode != nil:
		return runs[last:], nil
	case q.Previous && last == 0:
		return nil, fmt.Errorf("the container %s has no previous run", name)
	case q.Previous:
		return runs[last-1 : last], nil
	case q.namesPod() && !q.AllRuns:
		return runs[last:], nil
	}
	return runs, nil
}

// repeatOf tells a single chosen run from those with its number. It is zero if there are none.
func repeatOf(container logapi.Container, chosen []logapi.Run) int {
	same := slices.DeleteFunc(slices.Clone(container.Runs), func(run logapi.Run) bool { return run.Attempt != chosen[0].Attempt })
	if len(chosen) > 1 || len(same) == 1 {
		return 0
	}
	return 1 + slices.Index(same, chosen[0])
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
