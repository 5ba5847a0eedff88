package node

import (
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// The kinds of things on a node.
const (
	kindRun       = "LogRun"
	kindContainer = "Container"
	kindSandbox   = "Sandbox"
	kindDirectory = "LogDirectory"
	kindLink      = "LogLink"
)

// Why a thing goes.
const (
	podGone    = "pod_gone"
	superseded = "superseded"
	dangling   = "dangling"
)

// Why a thing stays.
const (
	podExists       = "pod_exists"
	staticPod       = "static_pod"
	apiUnavailable  = "api_unavailable"
	podStillRunning = "pod_still_running"
	newestRun       = "newest_run"
	previousRun     = "previous_run"
	namedInStatus   = "named_in_status"
	notKubernetes   = "not_kubernetes"
	stateUnknown    = "state_unknown"
	unreadable      = "unreadable"
	containerExists = "container_exists"
	foreignTarget   = "foreign_target"
	tooYoung        = "too_young"
)

// Key tells one thing on the node from all others.
type Key struct {
	Kind string
	// Name is the runtime's ID, a path below the log directory, or a link's name.
	Name string
	// Link is the path of a LogLink.
	Link string
}

// Item is the verdict on one thing, with what it takes to act on it.
type Item struct {
	Key
	Pod cri.Pod
	// Run is set for a LogRun.
	Run logdir.RunID
	// Bytes counts log files only.
	Bytes int64
	// Since is when the thing, or its pod, was last active.
	Since  time.Time
	Delete bool
	Reason string
	// Stale tells a leftover from what a pod still needs.
	Stale bool
	// Waits is set while something that must go first is still there.
	Waits bool
}
