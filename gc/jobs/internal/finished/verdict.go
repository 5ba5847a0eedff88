// Package finished removes finished Jobs and pods once their TTL is up.
package finished

import (
	"fmt"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/jobs/internal/job"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config/units"
)

// TTL says how long finished work stays. Zero keeps it for good.
type TTL struct {
	AfterSucceeded, AfterFailed time.Duration
}

func (t TTL) verdict(finish policy.Finish, now time.Time) gc.Verdict {
	ttl := t.AfterFailed
	if finish.Outcome == policy.Succeeded {
		ttl = t.AfterSucceeded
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

func jobVerdict(j *job.Job, ttl TTL, now time.Time) gc.Verdict {
	if j.LeftTo != "" {
		return gc.Keep(j.LeftTo)
	}
	return ttl.verdict(j.Finish, now)
}

// podVerdict takes the Job that the pod names, or nil, and the policy's decision on that Job.
func podVerdict(p *pod, owner *job.Job, onOwner policy.Decision, ttl TTL, now time.Time) gc.Verdict {
	switch {
	case p.leftTo != "":
		return gc.Keep(p.leftTo)
	case p.jobName == "":
		return ttl.verdict(p.Finish, now)
	case owner == nil || owner.UID != p.jobUID:
		return gc.Keep("job_unknown") // If it is really gone, Kubernetes removes its pods.
	case owner.Outcome == policy.Unfinished:
		return gc.Keep("job_needs_it")
	}
	// Whoever keeps a Job wants its logs too.
	return onOwner.OverDefault(ttl.verdict(p.Finish, now))
}

// explain returns the message for a verdict to delete. Other verdicts need none.
func explain(finish policy.Finish, verdict gc.Verdict) string {
	if !verdict.Delete {
		return ""
	}
	ttl := units.Duration(verdict.Due.Sub(finish.At))
	return fmt.Sprintf("It %s at %s, and its TTL of %s is up", finish.Outcome, job.FormatTime(finish.At), ttl)
}
