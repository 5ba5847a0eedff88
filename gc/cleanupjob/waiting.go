package cleanupjob

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// waiting holds the expired objects that wait for a cleanup Job. A restart may safely forget all of it.
type waiting struct {
	mu      sync.Mutex
	objects map[Key]*waitState
}

type waitState struct {
	// lastJob outlasts a Job that is deleted the moment it ends.
	lastJob *jobEntry
	// failingSince is when the calls about the Job began to fail.
	failingSince time.Time
}

// Expect is for an object that has expired. It must come before Advance.
func (r *Runner) Expect(key Key) {
	r.waiting.mu.Lock()
	defer r.waiting.mu.Unlock()
	if r.waiting.objects[key] == nil {
		r.waiting.objects[key] = &waitState{}
	}
}

// Forget is for an object that is gone, or no longer expired.
func (r *Runner) Forget(key Key) {
	r.waiting.mu.Lock()
	defer r.waiting.mu.Unlock()
	delete(r.waiting.objects, key)
}

// ifPresent calls use under the lock, if the object waits.
func (w *waiting) ifPresent(key Key, use func(*waitState)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if state := w.objects[key]; state != nil {
		use(state)
	}
}

// lastSeen returns what the watch last showed of an object's Job, or nil.
func (w *waiting) lastSeen(key Key, uid types.UID) (job *jobEntry) {
	w.ifPresent(key, func(state *waitState) {
		if state.lastJob != nil && state.lastJob.job.UID == uid {
			job = state.lastJob
		}
	})
	return job
}

// noteCall takes the result of a call about an object's Job, and returns for how long such calls have failed.
func (w *waiting) noteCall(key Key, hasFailed bool) (failingFor time.Duration) {
	w.ifPresent(key, func(state *waitState) {
		switch {
		case !hasFailed:
			state.failingSince = time.Time{}
		case state.failingSince.IsZero():
			state.failingSince = time.Now()
		default:
			failingFor = time.Since(state.failingSince)
		}
	})
	return failingFor
}
