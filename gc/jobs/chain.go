package jobs

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc/policy"
)

// result is how a chain ended.
type result string

const (
	recovered  result = "succeeded"
	exhausted  result = "exhausted"
	superseded result = "superseded"
	cancelled  result = "cancelled"
	// notNeeded closes a run that did not fail, where the CronJob's status alone would suggest that it did.
	notNeeded result = "not_needed"
)

// chain is how far the retries of one regular run have come. It is kept in an
// annotation of the CronJob, which outlives Jobs and leaders alike.
type chain struct {
	Owner types.UID `json:"uid"`
	Slot  Slot      `json:"run"`
	// Attempt is the latest that was started. Zero is the regular run.
	Attempt int `json:"attempt"`
	// Ended is when that attempt ended, or zero while it runs.
	Ended time.Time `json:"ended,omitzero"`
	// Passed is set once any attempt has succeeded.
	Passed bool   `json:"passed,omitempty"`
	Result result `json:"result,omitempty"`
}

func (c chain) open() bool { return c.Slot != 0 && c.Result == "" }

func (c chain) closed(how result) *chain {
	c.Result = how
	return &c
}

// seenJob is a Job of a CronJob, as it was last seen.
type seenJob struct {
	*Job
	// gone is set if the Job was seen to go in this state.
	gone bool
}

func (s seenJob) running() bool { return s.Outcome == policy.Unfinished && !s.gone }

// step is the one thing to do next for a CronJob. The zero step is to wait for a change.
type step struct {
	// record is the chain's new state.
	record *chain
	// ifAbsent names a Job that the cache lacks. The record holds only if a live read agrees.
	ifAbsent string
	// start is the attempt to start, not before due.
	start int
	due   time.Time
}

// nextStep decides what a CronJob needs, given all of its Jobs.
func nextStep(c *cronJob, jobs []seenJob, now time.Time) step {
	switch state := c.chain; {
	case c.Terminating || c.slot == 0:
		return step{}
	case state.open() && state.Slot != c.slot:
		return step{record: state.closed(superseded)}
	case state.open() && c.problem == "" && c.attempts == 0:
		return step{record: state.closed(cancelled)}
	case state.open():
		return advance(c, jobs, now)
	case state.Slot != c.slot && c.attempts > 0 && c.problem == "":
		return begin(c, jobs, now)
	}
	return step{}
}

// newest returns the highest attempt at the latest regular run. Its Job is nil if there is none.
func newest(c *cronJob, jobs []seenJob) (found seenJob) {
	for _, s := range jobs {
		if s.Run.Slot == c.slot && (found.Job == nil || s.Run.Attempt > found.Run.Attempt) {
			found = s
		}
	}
	return found
}

// begin decides whether the latest regular run needs a chain.
func begin(c *cronJob, jobs []seenJob, now time.Time) step {
	state, last := chain{Owner: c.UID, Slot: c.slot}, newest(c, jobs)
	switch {
	case c.active:
		// A write now could make Kubernetes lose its own, which records a success.
		return step{}
	case last.Job == nil && c.prunesFailures && !c.passed:
		// It ended and was pruned while nobody watched, and left no success in the status.
		state.Ended = now
		return step{record: &state, ifAbsent: runName(c.Name, c.slot, 0)}
	case last.Job == nil:
		return step{}
	case last.Run.Attempt > 0: // The annotation was lost.
		state.Attempt = last.Run.Attempt
		return step{record: &state}
	case last.Outcome == policy.Failed:
		state.Ended = endTime(last, now)
		return step{record: &state}
	case last.gone && c.prunesFailures && !c.passed:
		return step{record: state.closed(notNeeded)}
	}
	return step{}
}

// advance takes an open chain one step further.
func advance(c *cronJob, jobs []seenJob, now time.Time) step {
	state, last := c.chain, newest(c, jobs)
	switch running := state.Ended.IsZero(); {
	case last.Job != nil && last.Run.Attempt > state.Attempt:
		state.Attempt, state.Ended = last.Run.Attempt, time.Time{}
		return step{record: &state}
	case running && (last.Job == nil || last.Run.Attempt < state.Attempt):
		// Someone removed it while nobody watched. It is not run again, and counts as failed.
		state.Ended = now
		return step{record: &state, ifAbsent: runName(c.Name, c.slot, state.Attempt)}
	case running && last.running():
		return step{}
	case running && last.Outcome == policy.Unfinished:
		return step{record: state.closed(cancelled)}
	case running:
		state.Ended, state.Passed = endTime(last, now), state.Passed || last.Outcome == policy.Succeeded
		return step{record: &state}
	case c.problem != "":
		return step{}
	case state.Passed && (c.untilSuccess || state.Attempt >= c.attempts):
		return step{record: state.closed(recovered)}
	case state.Attempt >= c.attempts:
		return step{record: state.closed(exhausted)}
	case c.suspended, c.exclusive && (c.othersActive || slices.ContainsFunc(jobs, seenJob.running)):
		return step{}
	}
	return step{start: state.Attempt + 1, due: state.Ended.Add(c.interval)}
}

func endTime(s seenJob, now time.Time) time.Time {
	if s.At.IsZero() {
		return now
	}
	return s.At
}
