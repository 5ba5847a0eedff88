package logdir

import (
	"path"

	"github.com/sweepd/sweepd/cri"
)

// RunID names one run of a container, in the runtime and on disk alike.
type RunID struct {
	Container Container
	// Attempt counts the restarts before this run.
	Attempt int
}

// RunOf returns the run that a container of the runtime is.
func RunOf(c cri.Container) RunID {
	return RunID{Container: Container{Pod: c.Pod, Name: c.Name}, Attempt: c.Attempt}
}

// ParseRun reads the path of a live file below the root. It is the reverse of Path.
func ParseRun(file string) (RunID, bool) {
	container, isContainer := ParseContainer(path.Dir(file))
	attempt, isRun := Attempt(path.Base(file))
	if !isContainer || !isRun {
		return RunID{}, false
	}
	return RunID{Container: container, Attempt: attempt}, true
}

// LiveName returns the name of the run's live file.
func (r RunID) LiveName() string { return LiveName(r.Attempt) }

// Path returns the path of the run's live file below the root.
func (r RunID) Path() string { return path.Join(r.Container.Dir(), r.LiveName()) }
