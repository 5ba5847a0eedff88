package node

import (
	"maps"
	"slices"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// State is one reading of the node.
type State struct {
	Containers []Container
	Sandboxes  []cri.Sandbox
	Logs       []PodLogs
	Links      []Link
}

// hasContainers reports whether it has just those, and in those states.
func (s State) hasContainers(listed []cri.Container) bool {
	states := make(map[string]cri.State, len(s.Containers))
	for _, c := range s.Containers {
		states[c.ID] = c.State
	}
	return len(listed) == len(states) && !slices.ContainsFunc(listed, func(c cri.Container) bool { return states[c.ID] != c.State })
}

// sandboxesFollowContainers reports whether a container must change before any sandbox is stopped or removed.
func (s State) sandboxesFollowContainers() bool {
	runsOne := make(map[string]bool, len(s.Sandboxes))
	for _, c := range s.Containers {
		runsOne[c.SandboxID] = runsOne[c.SandboxID] || c.State != cri.Exited
	}
	return !slices.ContainsFunc(s.Sandboxes, func(sandbox cri.Sandbox) bool {
		runs, hasOne := runsOne[sandbox.ID]
		return !hasOne || runs != sandbox.Ready
	})
}

// Container is a container of the runtime.
type Container struct {
	cri.Container
	// Exit is zero unless the container has exited and the runtime has told how.
	Exit cri.Status
}

// RunID names its log files.
func (c Container) RunID() logdir.RunID { return logdir.RunOf(c.Container) }

// Ended returns when it exited, or failing that when it was created.
func (c Container) Ended() time.Time { return latest(c.CreatedAt, c.Exit.FinishedAt) }

// PodLogs is a pod's log directory.
type PodLogs struct {
	Pod      cri.Pod
	Modified time.Time
	Runs     []RunLogs
	// Unreadable is set if Runs may be incomplete.
	Unreadable bool
}

// RunLogs sums up the files of one run.
type RunLogs struct {
	ID       logdir.RunID
	Bytes    int64
	Modified time.Time
}

// Link is one of the kubelet's symlinks to a live file.
type Link struct {
	Path     string
	Modified time.Time
	Dangling bool
	// Target is zero if the link points at no run below podLogsDir.
	Target logdir.RunID
}

// latest returns the later of two times.
func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Pods are the API server's pods on the node, keyed by the UID of cri.Pod. A nil Pods means that nothing is known.
type Pods map[string]PodStatus

func (p Pods) equal(other Pods) bool {
	same := func(a, b PodStatus) bool { return a.APIUID == b.APIUID && slices.Equal(a.ContainerIDs, b.ContainerIDs) }
	return (p == nil) == (other == nil) && maps.EqualFunc(p, other, same)
}

// PodStatus is what the API server says of a pod.
type PodStatus struct {
	// APIUID is the UID of the API's object, which for a static pod is its mirror.
	APIUID string
	// ContainerIDs are the runs that its status names, current and previous.
	ContainerIDs []string
}
