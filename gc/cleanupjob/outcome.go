package cleanupjob

import "fmt"

// outcome is how a cleanup ended.
type outcome string

const (
	pending    outcome = ""
	completed  outcome = "completed"
	failed     outcome = "failed"
	timedOut   outcome = "timeout"
	lost       outcome = "lost"
	notStarted outcome = "not_started"
)

type result struct {
	Outcome outcome `json:"outcome,omitempty"`
	Detail  string  `json:"detail,omitempty"`
}

func resultOfError(o outcome, cause error) result {
	return result{Outcome: o, Detail: fmt.Sprintf("%.600s", cause.Error())}
}

// describe completes a sentence, for Events and the status.
func (r result) describe(job string) string {
	switch r.Outcome {
	case completed:
		return "cleanup Job " + job + " succeeded"
	case failed:
		return "cleanup Job " + job + " failed: " + r.Detail
	case timedOut:
		return "cleanup Job " + job + " did not finish within its job-timeout"
	case lost:
		if r.Detail != "" {
			return "cleanup Job " + job + " could not be followed, so its result is unknown: " + r.Detail
		}
		return "cleanup Job " + job + " was removed before its result was seen"
	case notStarted:
		return "cleanup Job was not started: " + r.Detail
	}
	return "cleanup Job " + job + " has yet to finish"
}
