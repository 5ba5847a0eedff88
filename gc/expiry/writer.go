package expiry

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/cleanupjob"
)

// mark writes the marks unless the object has changed, and returns its entry after that.
func (c *Controller) mark(ctx context.Context, key Key, e *entry, marks Marks) (*entry, error) {
	if marks == e.Lease.Marks {
		return e, nil
	}
	if marks.Generation != "" && e.APIVersion == "apps/v1" && e.Kind == "Deployment" {
		// A Deployment alone counts a change of its annotations, as this one, as a new generation.
		marks.Generation = strconv.FormatInt(e.Lease.Generation+1, 10)
	}
	body := apicache.AnnotationPatch(e.ResourceVersion, c.prefix.Patch(marks))
	options := metav1.PatchOptions{FieldManager: fieldManager}
	written, err := c.clientFor(key).Patch(ctx, key.Name, types.MergePatchType, body, options)
	if err != nil {
		err = fmt.Errorf("write the lease: %w", err)
		c.warnIfRefused(e, "LeaseWriteFailed", err)
		return nil, err
	}
	after := *e
	after.ResourceVersion = written.ResourceVersion
	after.Lease.Marks = marks
	after.Lease.Generation = written.Generation
	return &after, nil
}

// writeLease writes a verdict's marks. Only a write that succeeded gets Events, so each change gets them once.
func (c *Controller) writeLease(ctx context.Context, key Key, e *entry, v Verdict) error {
	if _, err := c.mark(ctx, key, e, v.Marks); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	object, before, after := e.Object.Object, e.Lease.Marks, v.Marks
	switch {
	case v.Phase == Ended:
		c.event(object, "LeaseEnded", "The lease was removed")
	case v.Phase == Invalid:
		c.warn(object, "InvalidTTL", after.Status)
	case v.Phase == Held:
		c.warn(object, "LeaseHeld", after.Status)
	case after.ExpireAt == "":
	case before.ExpireAt == "" || after.Start != "" && after.Start != before.Start:
		c.metrics.started.WithLabelValues(key.Resource).Inc()
		c.event(object, "LeaseStarted", "The lease runs until "+after.ExpireAt)
	case after.ExpireAt != before.ExpireAt:
		c.event(object, "LeaseChanged", "The lease now runs until "+after.ExpireAt)
	}
	if v.Phase == Expiring && after.Status != before.Status {
		advice := "remove the annotation " + c.prefix.Key(keyStart)
		if e.Lease.Expires != nil {
			advice = "change the annotation " + c.prefix.Key(keyExpires)
		}
		fate := "will be deleted"
		if e.Lease.Cleanup {
			fate = "will get its cleanup Job, before it is deleted,"
		}
		message := fmt.Sprintf("This %s %s at %s; to renew it, %s", e.Kind, fate, after.ExpireAt, advice)
		if after.Grace != "" {
			message = "The lease was already over when it appeared, so it gets a grace. " + message
		}
		c.warn(object, "LeaseExpiring", message)
	}
	return nil
}

// delete deletes an expired object, unless it has changed.
func (c *Controller) delete(ctx context.Context, key Key, e *entry, v Verdict) error {
	message := "The lease expired at " + v.Marks.ExpireAt
	if e.Lease.Cleanup && c.Deleter.DryRun() {
		message += "; its cleanup Job would come first"
	}
	outcome, err := c.Deleter.Delete(ctx, gc.Deletion{
		Object: e.Object.Object, Reason: "lease_expired", EventReason: "LeaseExpired", Message: message,
		Remove: func(ctx context.Context, options metav1.DeleteOptions) error {
			return c.clientFor(key).Delete(ctx, key.Name, options)
		},
	})
	switch outcome {
	case gc.Changed:
		return gc.ErrChanged
	case gc.Failed:
		c.warnIfRefused(e, "DeleteFailed", err)
		// The status still announces the deletion, unless it tells of a cleanup Job.
		if cleanupjob.Refused(err) && !e.Lease.Cleanup {
			v.Marks.Status = statusExpired + "at " + v.Marks.ExpireAt + ", but the API server refuses the deletion"
			_, markErr := c.mark(ctx, key, e, v.Marks)
			return errors.Join(err, markErr)
		}
	case gc.Deleted:
		c.metrics.expired.WithLabelValues(key.Resource).Inc()
		if !e.Lease.Cleanup {
			c.metrics.lateness.Observe(time.Since(v.ExpireAt).Seconds())
		}
	}
	return err
}

// warnIfRefused is for the object's owner, who cannot read the controller's log.
func (c *Controller) warnIfRefused(e *entry, reason string, err error) {
	if cleanupjob.Refused(err) {
		c.warn(e.Object.Object, reason, err.Error())
	}
}

func (c *Controller) event(object gc.Object, reason, message string) {
	c.record(gc.Event{Object: object, Reason: reason, Message: message})
}

func (c *Controller) warn(object gc.Object, reason, message string) {
	c.record(gc.Event{Object: object, Warning: true, Reason: reason, Message: message})
}

func (c *Controller) record(event gc.Event) {
	c.Log.Debug(event.Message, "kind", event.Object.Kind, "name", event.Object.String())
	c.Deleter.Record(event)
}
