// Package reaper deletes each object of one kind when it is due, by a timer of its own.
package reaper

import (
	"context"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/queue"
)

// workers is for each lane: enough for 100 deletions a second at 80 ms each.
const workers = 8

// ReasonGone is the verdict on an object that the cache lacks.
const ReasonGone = "gone"

// Judge returns the verdict on an object as the cache has it, and how to carry it out.
type Judge func(key apicache.Key, now time.Time) (gc.Verdict, gc.Deletion)

// Reaper is the queue of one kind's deletions. What is long overdue waits in a lane of its own.
type Reaper = queue.Due[apicache.Key]

// New returns a Reaper. The caller must call Run.
func New(name string, judge Judge, shared policy.Shared) *Reaper {
	backlog := name + "_backlog"
	plan := func(key apicache.Key, now time.Time) queue.Work {
		verdict, deletion := judge(key, now)
		remove := func(ctx context.Context) error {
			_, err := shared.Deleter.Delete(ctx, deletion) // If the object has changed, the watch brings it back.
			return err
		}
		switch {
		case verdict.Delete && queue.Overdue(verdict.Due, now):
			return queue.Work{Lane: backlog, Do: remove}
		case verdict.Delete:
			return queue.Work{Lane: name, Do: remove}
		case verdict.Due.IsZero() && verdict.Reason != ReasonGone:
			shared.Log.Debug("kept", "kind", deletion.Object.Kind, "name", key, "reason", verdict.Reason)
		}
		return queue.Work{Wake: verdict.Due}
	}
	return queue.NewDue(queue.DueOptions[apicache.Key]{
		Lanes: map[string]int{name: workers, backlog: workers}, Plan: plan, Metrics: shared.QueueMetrics,
		// The log folds repeats by their root cause, which an attribute with the key would defeat.
		OnError: func(lane string, _ apicache.Key, err error) {
			shared.Log.Error("failed; will try again", "queue", lane, "err", err)
		},
	})
}
