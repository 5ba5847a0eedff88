package expiry

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc/cleanupjob"
)

// cleanUp takes an expired object one step further with its cleanup Job, and deletes it when the Job allows.
// It reads the object anew: the cache lacks its options, and might lack the record of its Job.
func (c *Controller) cleanUp(ctx context.Context, key Key) error {
	live, err := c.clientFor(key).Get(ctx, key.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the object: %w", err)
	}
	e := c.get(key)
	if e == nil || e.ResourceVersion != live.ResourceVersion {
		return nil // The change is on its way to the cache, and brings the next pass.
	}
	v := c.judge(e, time.Now())
	if v.Phase != Expired || !e.Lease.Cleanup {
		return nil
	}
	live.APIVersion, live.Kind = e.APIVersion, e.Kind
	save := func(record, status string) error {
		marks := v.Marks
		marks.CleanupJob, marks.Status = record, status
		after, err := c.mark(ctx, key, e, marks)
		if err == nil {
			e = after
		}
		return err
	}
	done, next, err := c.cleanup.Advance(ctx, cleanupjob.Request{
		Key: key, Object: live, Record: e.Lease.Marks.CleanupJob, Save: save,
		End: v.ExpireAt, StartedAt: formatTime(v.Start), ExpiredAt: v.Marks.ExpireAt,
	})
	if done {
		return c.delete(ctx, key, e, v)
	}
	if !next.IsZero() {
		c.due.ScheduleAt(key, next)
	}
	return err
}

// cleanupObjects answers the questions of whoever watches the cleanup Jobs.
type cleanupObjects struct{ *Controller }

func (c cleanupObjects) JobEnded(key Key) { c.due.Schedule(key) }

func (c cleanupObjects) Lookup(key Key, uid types.UID) cleanupjob.ObjectState {
	if !c.caches[key.Resource].Synced() {
		return cleanupjob.ObjectState{Unknown: true}
	}
	e := c.get(key)
	if e == nil || e.UID != uid || !e.Lease.Cleanup {
		return cleanupjob.ObjectState{}
	}
	return cleanupjob.ObjectState{Expired: c.judge(e, time.Now()).Phase == Expired, Record: e.Lease.Marks.CleanupJob}
}
