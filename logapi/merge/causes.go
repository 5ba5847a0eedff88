package merge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logapi"
)

// failedToStart reports whether the runtime could not run the container's command, which leaves no log.
func failedToStart(run logapi.Run) bool { return run.Reason == "StartError" }

// failedContainers returns those whose last run is over and did not succeed. The last is the one that
// kept the pod from starting, since init containers start in their order.
func failedContainers(pod logapi.Pod) []logapi.Container {
	return slices.DeleteFunc(slices.Clone(pod.Containers), func(c logapi.Container) bool {
		if len(c.Runs) == 0 {
			return true
		}
		code := c.Runs[len(c.Runs)-1].ExitCode
		return code != nil && *code == 0 || code == nil && c.MayRun
	})
}

// causes says why pods failed, where the lines that the query prints cannot: they never started, were killed, or failed elsewhere.
func (q Query) causes(pods []logapi.Pod) (messages []string) {
	for _, pod := range pods {
		ended := time.Now()
		if !slices.ContainsFunc(pod.Containers, func(c logapi.Container) bool { return c.MayRun }) {
			ended = cmp.Or(pod.Outcome().Finished, pod.Deleted, ended)
		}
		if !q.Filter.Overlaps(pod.Created, ended) {
			continue
		}
		name := pod.Namespace + "/" + pod.Name
		if pod.Cause != "" {
			messages = append(messages, fmt.Sprintf("%s: %s", name, pod.Cause))
		}
		shown, _ := q.containersOf(pod, func(string) {})
		for _, c := range pod.Containers {
			isShown := slices.ContainsFunc(shown, func(s logapi.Container) bool { return s.Name == c.Name })
			if cause := q.causeOf(pod, c, isShown); cause != "" {
				messages = append(messages, fmt.Sprintf("%s/%s: %s", name, c.Name, cause))
			}
		}
	}
	return messages
}

func (q Query) causeOf(pod logapi.Pod, c logapi.Container, isShown bool) string {
	chosenByUser := q.Container != "" || q.AllContainers
	if chosenByUser && !q.wants(pod, c) {
		return ""
	}
	if c.Cause != "" {
		return "it could not start: " + c.Cause
	}
	if !isShown {
		if exit := pod.Outcome(); exit.ExitCode != nil && *exit.ExitCode != 0 && slices.Contains(c.Runs, exit) && !q.wants(pod, c) {
			return fmt.Sprintf("it exited with %d; -c %s shows its logs", *exit.ExitCode, c.Name)
		}
		return ""
	}
	runs, _ := q.runsOf(pod, c)
	for _, run := range slices.Backward(runs) {
		if run.Reason == "OOMKilled" && q.Filter.Overlaps(run.Started, run.Finished) {
			return fmt.Sprintf("run %d was killed for lack of memory (OOMKilled) at %s", run.Attempt, stamp(run.Finished))
		}
	}
	return ""
}

// reportWorkload says what only the API server knows: why a pod is on no node, or why a Job has failed.
func (r *reader) reportWorkload(ctx context.Context) {
	if workload, _ := r.workload(ctx); workload.Cause != "" {
		owner := r.Selection.Owner
		r.report.note("%s/%s: %s", strings.ToLower(cmp.Or(owner.Kind, "pod")), cmp.Or(owner.Name, r.Selection.Pod), workload.Cause)
	}
}

// workload reports false if the API server cannot be asked, or the user may not read the object.
func (r *reader) workload(ctx context.Context) (_ logapi.Workload, known bool) {
	const timeout = 5 * time.Second
	if r.Workload == nil || r.isOpenEnded() {
		return logapi.Workload{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	workload, err := r.Workload(ctx)
	if err != nil && !isDenial(err) {
		return logapi.Workload{}, true // It is not done as far as we know, and will be asked again.
	}
	return workload, err == nil
}
