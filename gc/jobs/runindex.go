package jobs

import (
	"maps"
	"sync"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
)

// runIndex holds the Jobs of each CronJob by name. It remembers those of the
// latest run after they went, since pruning can be quicker than a worker.
type runIndex struct {
	mu        sync.Mutex
	byCronJob map[apicache.Key]map[string]seenJob
}

// update applies a change of a Job, and returns the CronJobs that it affects.
// watched says that before was the Job's last state, even if that is unfinished.
func (x *runIndex) update(before, after *Job, watched bool) (affected []apicache.Key) {
	x.mu.Lock()
	defer x.mu.Unlock()
	set := func(s seenJob) apicache.Key {
		key := apicache.Key{Namespace: s.Namespace, Name: s.Run.CronName}
		if x.byCronJob[key] == nil {
			x.byCronJob[key] = map[string]seenJob{}
		}
		x.byCronJob[key][s.Name] = s
		affected = append(affected, key)
		return key
	}
	if before != nil && before.Run != nil {
		key := set(seenJob{Job: before, gone: true})
		if after != nil || !watched && before.Outcome == policy.Unfinished {
			delete(x.byCronJob[key], before.Name)
		}
	}
	if after != nil && after.Run != nil {
		set(seenJob{Job: after})
	}
	return affected
}

// of returns a CronJob's Jobs, and forgets those that went and no longer matter.
func (x *runIndex) of(key apicache.Key, c *cronJob) (jobs []seenJob) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.forget(key, func(s seenJob) bool { return s.Run.CronUID != c.UID || s.Run.Slot < max(c.slot, 1) })
	for _, s := range x.byCronJob[key] {
		if s.Run.CronUID == c.UID {
			jobs = append(jobs, s)
		}
	}
	return jobs
}

// forgetGone is for a CronJob that no longer exists.
func (x *runIndex) forgetGone(key apicache.Key) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.forget(key, func(seenJob) bool { return true })
}

func (x *runIndex) forget(key apicache.Key, obsolete func(seenJob) bool) {
	maps.DeleteFunc(x.byCronJob[key], func(_ string, s seenJob) bool { return s.gone && obsolete(s) })
	if len(x.byCronJob[key]) == 0 {
		delete(x.byCronJob, key)
	}
}
