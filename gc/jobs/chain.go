package jobs

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc"
)

// result is how a chain ended.
type result string

const (
	recovered  result = "succeeded"
	exhausted  result = "exhausted"
	superseded result = "superseded"
	cancelled  result = "cancelled"
	// needless closes a run that did not fail, where the CronJob's status alone would suggest that it did.
	needless result = "not_needed"
)

// chain is how far the retries of one regular run have come. It is kept in an
// annotation of the CronJob, which outlives Jobs and leaders alike.
type chain struct {
	Owner types.UID `json:"uid"`
	Slot  slot      `json:"run"`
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

// sighting is a Job of a CronJob, as it was last seen.
type sighting struct {
	*job
	// gone is set if the Job was seen to go in this state.
	gone bool
}

func (s sighting) running() bool { return s.outcome == unfinished && !s.gone }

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
func nextStep(c *cronJob, jobs []sighting, now time.Time) step {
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

// newest returns the highest attempt at the latest regular run. Its job is nil if there is none.
func newest(c *cronJob, jobs []sighting) (found sighting) {
	for _, s := range jobs {
		if s.run.slot == c.slot && (found.job == nil || s.run.attempt > found.run.attempt) {
			found = s
		}
	}
	return found
}

// begin decides whether the latest regular run needs a chain.
func begin(c *cronJob, jobs []sighting, now time.Time) step {
	state, last := chain{Owner: c.UID, Slot: c.slot}, newest(c, jobs)
	switch {
	case c.active:
		// A write now could make Kubernetes lose its own, which records a success.
		return step{}
	case last.job == nil && c.prunesFailures && !c.passed:
		// It ended and was pruned while nobody watched, and left no success in the status.
		state.Ended = now
		return step{record: &state, ifAbsent: jobName(c.Name, c.slot, 0)}
	case last.job == nil:
		return step{}
	case last.run.attempt > 0: // The annotation was lost.
		state.Attempt = last.run.attempt
		return step{record: &state}
	case last.outcome == failed:
		state.Ended = endTime(last, now)
		return step{record: &state}
	case last.gone && c.prunesFailures && !c.passed:
		return step{record: state.closed(needless)}
	}
	return step{}
}

// advance takes an open chain one step further.
func advance(c *cronJob, jobs []sighting, now time.Time) step {
	state, last := c.chain, newest(c, jobs)
	switch running := state.Ended.IsZero(); {
	case last.job != nil && last.run.attempt > state.Attempt:
		state.Attempt, state.Ended = last.run.attempt, time.Time{}
		return step{record: &state}
	case running && (last.job == nil || last.run.attempt < state.Attempt):
		// Someone removed it while nobody watched. It is not run again, and counts as failed.
		state.Ended = now
		return step{record: &state, ifAbsent: jobName(c.Name, c.slot, state.Attempt)}
	case running && last.running():
		return step{}
	case running && last.outcome == unfinished:
		return step{record: state.closed(cancelled)}
	case running:
		state.Ended, state.Passed = endTime(last, now), state.Passed || last.outcome == succeeded
		return step{record: &state}
	case c.problem != "":
		return step{}
	case state.Passed && (c.untilSuccess || state.Attempt >= c.attempts):
		return step{record: state.closed(recovered)}
	case state.Attempt >= c.attempts:
		return step{record: state.closed(exhausted)}
	case c.suspended, c.exclusive && (c.othersActive || slices.ContainsFunc(jobs, sighting.running)):
		return step{}
	}
	return step{start: state.Attempt + 1, due: state.Ended.Add(c.interval)}
}

func endTime(s sighting, now time.Time) time.Time {
	if s.at.IsZero() {
		return now
	}
	return s.at
}

// retryVerdicts decides which of a CronJob's retry Jobs go. Kubernetes does not
// count them, so they get the CronJob's history limits and TTL from here.
func retryVerdicts(c *cronJob, jobs []sighting, now time.Time) map[*job]gc.Verdict {
	retries := slices.DeleteFunc(slices.Clone(jobs), func(s sighting) bool { return s.gone || s.run.attempt == 0 })
	slices.SortFunc(retries, func(a, b sighting) int {
		return cmp.Or(cmp.Compare(b.run.slot, a.run.slot), b.run.attempt-a.run.attempt) // Newest first.
	})
	verdicts, count := map[*job]gc.Verdict{}, map[outcome]int{}
	for _, s := range retries {
		count[s.outcome]++
		switch {
		case s.running() && c.exclusive && s.run.slot < c.slot:
			verdicts[s.job] = gc.Remove("retry_superseded")
		case s.running():
			verdicts[s.job] = gc.Keep("unfinished")
		case !onRecord(c, s.run):
			verdicts[s.job] = gc.Keep("chain_needs_it")
		case count[s.outcome] > c.history[s.outcome]:
			verdicts[s.job] = gc.Remove("retry_history")
		case c.ttl != nil && !s.at.IsZero():
			verdicts[s.job] = gc.RemoveAt(s.at.Add(time.Duration(*c.ttl)*time.Second), now, "retry_ttl")
		default:
			verdicts[s.job] = gc.Keep("history")
		}
	}
	return verdicts
}

// onRecord reports whether the chain can do without the Job of a finished attempt.
func onRecord(c *cronJob, r *run) bool {
	state := c.chain
	if r.slot < c.slot {
		return true
	}
	return r.slot == state.Slot && (!state.open() || r.attempt < state.Attempt || r.attempt == state.Attempt && !state.Ended.IsZero())
}
