package node

import (
	"maps"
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

// sameRuntime reports whether both have the same containers and sandboxes, and the same of them have ended.
func (s State) sameRuntime(other State) bool { return maps.Equal(s.endedByID(), other.endedByID()) }

func (s State) endedByID() map[string]bool {
	ended := map[string]bool{}
	for _, c := range s.Containers {
		ended[c.ID] = c.State == cri.Exited
	}
	for _, sandbox := range s.Sandboxes {
		ended[sandbox.ID] = !sandbox.Ready
	}
	return ended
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

// PodStatus is what the API server says of a pod.
type PodStatus struct {
	// APIUID is the UID of the API's object, which for a static pod is its mirror.
	APIUID string
	// ContainerIDs are the runs that its status names, current and previous.
	ContainerIDs []string
}
