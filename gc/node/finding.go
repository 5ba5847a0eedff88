package node

import (
	"time"

	"github.com/sweepd/sweepd/cri"
)

// Finding is the verdict on one thing on the node.
type Finding struct {
	// Kind is Container, Sandbox, LogDirectory, LogRun or LogLink.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	// Name is the runtime's ID, a path below the log directory, or a link's name.
	Name string `json:"name"`
	// Bytes counts log files only.
	Bytes int64 `json:"bytes"`
	// Since is when the thing, or its pod, was last active.
	Since  time.Time `json:"since,omitzero"`
	Delete bool      `json:"delete"`
	// Reason is a few words in snake_case. The manual explains each.
	Reason string `json:"reason"`
}

// A pod's things go in this order, each once those before it have.
const (
	kindContainer = "Container"
	kindSandbox   = "Sandbox"
	kindDirectory = "LogDirectory"
	kindRun       = "LogRun"
	kindLink      = "LogLink"
)

// Why a thing goes.
const (
	podGone    = "pod_gone"
	superseded = "superseded"
	unowned    = "unowned"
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

// Why a thing that may go is still there.
const (
	awaitingPass  = "awaiting_next_pass"
	dryRun        = "dry_run"
	deleteFailed  = "delete_failed"
	collectionOff = "collection_off"
)

// item is a Finding with what it takes to act on it.
type item struct {
	Finding
	pod cri.Pod
	// run is set for a LogRun.
	run runID
	// stale tells a leftover from what a pod still needs.
	stale bool
	// waits is set while something that must go first is still there.
	waits bool
}

type itemKey struct{ kind, name string }

func (i item) key() itemKey { return itemKey{i.Kind, i.Name} }
