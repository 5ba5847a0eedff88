package jobs

import (
	"cmp"
	"slices"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/policy"
)

// The reasons for which a retry's Job goes.
const (
	reasonSuperseded = "retry_superseded"
	reasonHistory    = "retry_history"
	reasonTTL        = "retry_ttl"
)

// removalMessages are the Events' messages for the reasons of retryVerdicts.
var removalMessages = map[string]string{
	reasonSuperseded: "A new regular run started, and the CronJob's concurrencyPolicy allows no other",
	reasonHistory:    "It is beyond the CronJob's history limit",
	reasonTTL:        "The ttlSecondsAfterFinished of the CronJob's template is up",
}

// retryVerdicts decides which of a CronJob's retry Jobs go. Kubernetes does not
// count them, so they get the CronJob's history limits and TTL from here.
func retryVerdicts(c *cronJob, jobs []seenJob, now time.Time) map[*Job]gc.Verdict {
	retries := slices.DeleteFunc(slices.Clone(jobs), func(s seenJob) bool { return s.gone || s.Run.Attempt == 0 })
	slices.SortFunc(retries, func(a, b seenJob) int {
		return cmp.Or(cmp.Compare(b.Run.Slot, a.Run.Slot), b.Run.Attempt-a.Run.Attempt) // Newest first.
	})
	verdicts, count := map[*Job]gc.Verdict{}, map[policy.Outcome]int{}
	for _, s := range retries {
		count[s.Outcome]++
		switch {
		case s.running() && c.exclusive && s.Run.Slot < c.slot:
			verdicts[s.Job] = gc.Remove(reasonSuperseded)
		case s.running():
			verdicts[s.Job] = gc.Keep("unfinished")
		case !onRecord(c, s.Run):
			verdicts[s.Job] = gc.Keep("chain_needs_it")
		case count[s.Outcome] > c.history[s.Outcome]:
			verdicts[s.Job] = gc.Remove(reasonHistory)
		case c.ttl != nil && !s.At.IsZero():
			verdicts[s.Job] = gc.RemoveAt(s.At.Add(time.Duration(*c.ttl)*time.Second), now, reasonTTL)
		default:
			verdicts[s.Job] = gc.Keep("history")
		}
	}
	return verdicts
}

// onRecord reports whether the chain can do without the Job of a finished attempt.
func onRecord(c *cronJob, r *Run) bool {
	state := c.chain
	if r.Slot < c.slot {
		return true
	}
	recorded := r.Attempt < state.Attempt || r.Attempt == state.Attempt && !state.Ended.IsZero()
	return r.Slot == state.Slot && (recorded || !state.open())
}
