// Package podinfo owns what a pod's log files do not tell: its labels, its owners, and how its runs ended.
// The agent learns that from the API server, and keeps it beside the archive:
//
//	pods-v1/NAMESPACE_POD_UID.json
package podinfo

import (
	"slices"
	"time"
)

// maxRuns bounds the record of a container in a crash loop.
const maxRuns = 100

// Pod is a stored format: add fields, and change none.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// UID is the one in the name of the log directory. A static pod's differs from its mirror's.
	UID string `json:"uid"`
	// Created is by the API server's clock.
	Created time.Time `json:"created,omitzero"`
	// Deleted is when the agent found the pod gone.
	Deleted time.Time         `json:"deleted,omitzero"`
	Labels  map[string]string `json:"labels,omitempty"`
	// Owners start with the pod's controller, and end with the topmost.
	Owners []Owner `json:"owners,omitempty"`
	// DefaultContainer is the one that `kubectl logs` chooses.
	DefaultContainer string      `json:"defaultContainer,omitempty"`
	Containers       []Container `json:"containers"`
	// Cause is why the kubelet refused or evicted it, if it did.
	Cause string `json:"cause,omitempty"`
}

// Owner is a controller, such as a Job.
type Owner struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Container is one of a pod's containers, init and ephemeral ones included.
type Container struct {
	Name string `json:"name"`
	// Waiting is set while it waits to start, or to restart.
	Waiting bool `json:"waiting,omitempty"`
	// MayRun is set until it has exited for good. It is not stored, since a file may outlive that.
	MayRun bool `json:"-"`
	// Cause is why it could not start, if it could not.
	Cause string `json:"cause,omitempty"`
	// Runs are sorted by attempt.
	Runs []Run `json:"runs,omitempty"`
}

// Run is one run of a container.
type Run struct {
	// Attempt counts the restarts before this run.
	Attempt  int       `json:"attempt"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
	// ExitCode is nil unless the run was seen to end.
	ExitCode *int   `json:"exitCode,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// Container returns the container of that name, or a blank one.
func (p Pod) Container(name string) Container {
	if at := slices.IndexFunc(p.Containers, func(c Container) bool { return c.Name == name }); at >= 0 {
		return p.Containers[at]
	}
	return Container{Name: name}
}

// Run returns the run of that attempt, or a blank one.
func (c Container) Run(attempt int) Run {
	if at := slices.IndexFunc(c.Runs, func(r Run) bool { return r.Attempt == attempt }); at >= 0 {
		return c.Runs[at]
	}
	return Run{Attempt: attempt}
}

// WithEarlier adds what only an earlier record has, since a pod's status names no more than two runs of a container.
func (p Pod) WithEarlier(earlier Pod) Pod {
	// Deleting an owner with --cascade=orphan removes the reference, and the logs are still that owner's.
	if len(p.Owners) == 0 || len(earlier.Owners) > len(p.Owners) && earlier.Owners[0] == p.Owners[0] {
		p.Owners = earlier.Owners
	}
	p.Containers = slices.Clone(p.Containers)
	for i := range p.Containers {
		container := &p.Containers[i]
		if container.Cause == "" && len(container.Runs) == 0 {
			container.Cause = earlier.Container(container.Name).Cause // The status of a pod that is being deleted no longer has it.
		}
		container.Runs = mergeRuns(container.Runs, earlier.Container(container.Name).Runs)
	}
	return p
}

func mergeRuns(current, earlier []Run) []Run {
	runs := slices.Clone(current)
	for _, old := range earlier {
		switch at := slices.IndexFunc(runs, func(r Run) bool { return r.Attempt == old.Attempt }); {
		case at < 0:
			runs = append(runs, old)
		case old.ExitCode != nil && old.Started.Equal(runs[at].Started):
			runs[at] = old // A run ends only once. A static pod that is made again starts other runs under the same numbers.
		}
	}
	slices.SortFunc(runs, func(a, b Run) int { return a.Attempt - b.Attempt })
	return runs[max(len(runs)-maxRuns, 0):]
}
