// Package survey owns reading what a node holds: the runtime's containers and
// sandboxes, the pods' log directories, and the links to them.
package survey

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

// SameRuntime reports whether both have the same containers and sandboxes, and the same of them have ended.
func (s State) SameRuntime(other State) bool { return maps.Equal(s.endedByID(), other.endedByID()) }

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
func (c Container) Ended() time.Time { return Latest(c.CreatedAt, c.Exit.FinishedAt) }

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

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
