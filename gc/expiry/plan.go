package expiry

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/cleanupjob"
	"github.com/sweepd/sweepd/gc/policy"
)

// Plan lists one resource, or all if that is empty, and returns the verdict on each object with a lease.
func (c *Controller) Plan(ctx context.Context, resource string) (findings []policy.Finding, err error) {
	for name, cache := range c.caches {
		if resource != "" && resource != name {
			continue
		}
		err = errors.Join(err, cache.Load(ctx))
		now := time.Now()
		for _, key := range cache.Keys() {
			if e := cache.Get(key); e.Lease.Asked() {
				findings = append(findings, c.finding(e, now))
			}
		}
	}
	return findings, err
}

func (c *Controller) finding(e *entry, now time.Time) policy.Finding {
	v := c.judge(e, now)
	finding := policy.Finding{Object: e.Object, By: "lease", Detail: v.Marks.Status}
	switch v.Phase {
	case Kept:
		return policy.Finding{Object: e.Object, Verdict: gc.Keep(c.Policy.Decide(e.Object).Reason)}
	case Inherited:
		finding.Verdict, finding.Detail = gc.Keep("lease_inherited"), ""
	case Invalid, Held:
		finding.Verdict = gc.Keep("lease_" + string(v.Phase))
	default:
		finding.Verdict = gc.Verdict{Delete: v.Phase == Expired, Reason: "lease_expired", Due: v.ExpireAt}
		if e.Lease.Cleanup {
			finding.By = "lease, after its cleanup Job"
		}
		if finding.Verdict.Delete && e.Lease.Cleanup && strings.HasPrefix(e.Lease.Marks.Status, cleanupjob.StatusKept) {
			finding.Verdict = gc.Keep("cleanup_failed")
		}
	}
	return finding
}
