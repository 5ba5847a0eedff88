package node

import (
	"sync"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// settledAfter is longer than the tick of any clock that stamps directories. A change within it may leave no trace.
const settledAfter = 2 * time.Second

// listings spare a survey of the whole node the directories that have not changed. A last check before a removal does without them.
type listings struct {
	mu sync.Mutex
	// known has those of the last survey, and next those of the one under way.
	known, next         map[logdir.Container]listing
	knownPods, nextPods map[cri.Pod]podListing
}

// podListing has the names of a pod's containers.
type podListing struct {
	modified time.Time
	names    []string
}

// listing is a container's directory, but for its live files, which change without a trace in it.
type listing struct {
	modified time.Time
	rotated  []RunLogs
}

// survey runs read, which may call containers and runs, and then forgets the directories that it did not ask for.
func (l *listings) survey(read func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next = make(map[logdir.Container]listing, len(l.known))
	l.nextPods = make(map[cri.Pod]podListing, len(l.knownPods))
	read()
	l.known, l.next = l.next, nil
	l.knownPods, l.nextPods = l.nextPods, nil
}

func (l *listings) containers(logs logdir.Root, pod cri.Pod, modified time.Time) (names []string, err error) {
	found := l.knownPods[pod]
	if names = found.names; !found.modified.Equal(modified) {
		names, err = logs.Subdirectories(logdir.PodDir(pod))
	}
	if err == nil && time.Since(modified) >= settledAfter {
		l.nextPods[pod] = podListing{modified: modified, names: names}
	}
	return names, err
}

func (l *listings) runs(logs logdir.Root, container logdir.Container) ([]RunLogs, error) {
	modified, err := logs.Modified(container.Dir())
	if err != nil {
		return nil, logdir.IgnoreGone(err)
	}
	found := l.known[container]
	if !found.modified.Equal(modified) {
		if time.Since(modified) < settledAfter {
			return listRuns(logs, container, true)
		}
		if found.rotated, err = listRuns(logs, container, false); err != nil {
			return nil, err
		}
		found.modified = modified
	}
	l.next[container] = found
	return withLiveFiles(logs, found.rotated), nil
}

// listRuns describes every run, with or without its live file.
func listRuns(logs logdir.Root, container logdir.Container, withLive bool) (described []RunLogs, err error) {
	runs, err := logs.Runs(container.Dir())
	for _, found := range runs {
		if !withLive {
			found.Live = nil
		}
		attempt, _ := logdir.Attempt(found.Name) // Runs lists no other names.
		run := RunLogs{ID: logdir.RunID{Container: container, Attempt: attempt}, Bytes: found.Size()}
		for _, file := range found.Files() {
			run.Modified = latest(run.Modified, file.Modified)
		}
		described = append(described, run)
	}
	return described, err
}

func withLiveFiles(logs logdir.Root, rotated []RunLogs) (runs []RunLogs) {
	for _, run := range rotated {
		live, _ := logs.Peek(run.ID.Path()) // An absent one adds nothing.
		run.Bytes += live.Size
		run.Modified = latest(run.Modified, live.Modified)
		runs = append(runs, run)
	}
	return runs
}
