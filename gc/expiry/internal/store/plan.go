package store

import (
	"context"
	"errors"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/expiry/internal/lease"
	"github.com/sweepd/sweepd/gc/policy"
)

// Plan lists one resource, or all if that is empty, and returns the verdict on each object with a lease.
func (s *Store) Plan(ctx context.Context, resource string) (findings []policy.Finding, err error) {
	for name, cache := range s.caches {
		if resource != "" && resource != name {
			continue
		}
		err = errors.Join(err, cache.Load(ctx))
		now := time.Now()
		for _, key := range cache.Keys() {
			if e := cache.Get(key); e.Lease.Asked() {
				findings = append(findings, s.finding(e, now))
			}
		}
	}
	return findings, err
}

func (s *Store) finding(e *Entry, now time.Time) policy.Finding {
	v := s.Judge(e, now)
	finding := policy.Finding{Object: e.Object, By: "lease", Detail: v.Marks.Status}
	switch v.Phase {
	case lease.Kept:
		return policy.Finding{Object: e.Object, Verdict: gc.Keep(s.options.Policy.Decide(e.Object).Reason)}
	case lease.Inherited:
		finding.Verdict, finding.Detail = gc.Keep("lease_inherited"), ""
	case lease.Invalid, lease.Held:
		finding.Verdict = gc.Keep("lease_" + string(v.Phase))
	default:
		finding.Verdict = gc.Verdict{Delete: v.Phase == lease.Expired, Reason: "lease_expired", Due: v.ExpireAt}
		if e.Lease.Cleanup {
			finding.By = "lease, after its cleanup Job"
		}
	}
	return finding
}
