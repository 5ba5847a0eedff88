package jobs

import (
	"fmt"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

// ttlVerdict keeps finished work for good if its TTL is zero.
func ttlVerdict(ttls config.Finished, finish policy.Finish, now time.Time) gc.Verdict {
	ttl := ttls.TTLAfterFailed.Std()
	if finish.Outcome == policy.Succeeded {
		ttl = ttls.TTLAfterSucceeded.Std()
	}
	switch {
	case finish.Outcome == policy.Unfinished:
		return gc.Keep("unfinished")
	case ttl <= 0:
		return gc.Keep("no_ttl")
	case finish.At.IsZero():
		return gc.Keep("no_finish_time")
	}
	return gc.RemoveAt(finish.At.Add(ttl), now, string(finish.Outcome))
}

func jobVerdict(j *Job, ttls config.Finished, now time.Time) gc.Verdict {
	if j.LeftTo != "" {
		return gc.Keep(j.LeftTo)
	}
	return ttlVerdict(ttls, j.Finish, now)
}

// podVerdict takes the Job that the pod names, or nil, and the policy's decision on that Job.
func podVerdict(p *pod, owner *Job, onOwner policy.Decision, ttls config.Finished, now time.Time) gc.Verdict {
	switch {
	case p.leftTo != "":
		return gc.Keep(p.leftTo)
	case p.jobName == "":
		return ttlVerdict(ttls, p.Finish, now)
	case owner == nil || owner.UID != p.jobUID:
		return gc.Keep("job_unknown") // If it is really gone, Kubernetes removes its pods.
	case owner.Outcome == policy.Unfinished:
		return gc.Keep("job_needs_it")
	}
	// Whoever keeps a Job wants its logs too.
	return onOwner.OverDefault(ttlVerdict(ttls, p.Finish, now))
}

// explain returns the message for a verdict to delete. Other verdicts need none.
func explain(finish policy.Finish, verdict gc.Verdict) string {
	if !verdict.Delete {
		return ""
	}
	ttl := units.Duration(verdict.Due.Sub(finish.At))
	return fmt.Sprintf("It %s at %s, and its TTL of %s is up", finish.Outcome, formatTime(finish.At), ttl)
}
