package logapi

// Status is Running, Waiting, Exited or Deleted.
func (p Pod) Status() string {
	if !p.Deleted.IsZero() {
		return "Deleted"
	}
	status := "Exited"
	for _, container := range p.Containers {
		if runs := container.Runs; container.Waiting {
			status = "Waiting"
		} else if len(runs) > 0 && runs[len(runs)-1].ExitCode == nil {
			return "Running"
		}
	}
	return status
}

// Outcome returns the last exit of the default container. It takes another's if that failed while
// the default one did not, so that a failed init container shows. It is blank if there is none.
func (p Pod) Outcome() Run {
	var own, failure Run
	for _, container := range p.Containers {
		var last Run
		for _, run := range container.Runs {
			if run.ExitCode != nil {
				last = run
			}
		}
		if container.Name == p.DefaultContainer {
			own = last
		} else if last.ExitCode != nil && *last.ExitCode != 0 && !last.Finished.Before(failure.Finished) {
			failure = last
		}
	}
	// A sidecar is killed after the work is done, which is no failure of the pod.
	if failure.ExitCode != nil && (own.ExitCode == nil || *own.ExitCode == 0 && failure.Finished.Before(own.Finished)) {
		return failure
	}
	return own
}

// Workload is what the API server says of a pod or an owner of pods.
type Workload struct {
	// Done is set if it is finished or does not exist, and so brings no new pod.
	Done bool
	// Cause is why it has failed or cannot start, if that is so.
	Cause string
}
