package expiry

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc"
)

const fieldManager = "sweepd-controller"

// mark writes the marks unless the object has changed, and returns its entry after that.
func (c *Controller) mark(ctx context.Context, k key, e *entry, m marks) (*entry, error) {
	if m == e.lease.marks {
		return e, nil
	}
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = e.object.ResourceVersion, c.prefix.patch(m)
	body, _ := json.Marshal(patch) // Strings always encode.
	written, err := c.objects(k).Patch(ctx, k.name.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: fieldManager})
	if err != nil {
		return nil, fmt.Errorf("write the lease: %w", err)
	}
	after := *e
	after.object.ResourceVersion, after.lease.marks = written.ResourceVersion, m
	return &after, nil
}

// writeLease tells of a change only once it is written, and so only once.
func (c *Controller) writeLease(ctx context.Context, k key, e *entry, v verdict) error {
	switch _, err := c.mark(ctx, k, e, v.marks); {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		c.warnOfRefusal(e.object, "LeaseWriteFailed", err)
		return err
	}
	before, after := e.lease.marks, v.marks
	switch {
	case v.phase == ended:
		c.tell(e.object, "LeaseEnded", "The lease was removed, so the object stays")
	case v.phase == invalid:
		c.warn(e.object, "InvalidTTL", after.status)
	case before.expireAt == "" || after.start != "" && after.start != before.start:
		c.options.Metrics.started.WithLabelValues(k.kind.name).Inc()
		c.tell(e.object, "LeaseStarted", "The lease runs until "+after.expireAt)
	case after.expireAt != before.expireAt:
		c.tell(e.object, "LeaseChanged", "The lease now runs until "+after.expireAt)
	}
	if v.phase == expiring && after.status != before.status {
		advice := "remove the annotation " + c.prefix.key(keyLeaseStart)
		if e.lease.expires != nil {
			advice = "change the annotation " + c.prefix.key(keyExpires)
		}
		c.warn(e.object, "LeaseExpiring", fmt.Sprintf("This %s will be deleted at %s; to renew it, %s", e.object.Kind, after.expireAt, advice))
	}
	return nil
}

func expiredMessage(v verdict) string { return "The lease expired at " + v.marks.expireAt }

func (c *Controller) delete(ctx context.Context, k key, e *entry, v verdict) error {
	message := expiredMessage(v)
	if e.lease.cleanup && c.options.Deleter.DryRun() {
		message += "; its cleanup Job would come first"
	}
	outcome, err := c.options.Deleter.Delete(ctx, gc.Deletion{
		Object: e.object, Reason: "lease_expired", EventReason: "LeaseExpired", Message: message,
		Remove: func(ctx context.Context, options metav1.DeleteOptions) error {
			return c.objects(k).Delete(ctx, k.name.Name, options)
		},
	})
	switch outcome {
	case gc.Changed:
		return gc.ErrChanged
	case gc.Failed:
		c.warnOfRefusal(e.object, "DeleteFailed", err)
	case gc.Deleted:
		c.options.Metrics.expired.WithLabelValues(k.kind.name).Inc()
		if !e.lease.cleanup {
			c.options.Metrics.lateness.Observe(time.Since(v.expireAt).Seconds())
		}
	}
	return err
}

// refused reports whether the API server said no, so that asking again at once is of no use.
func refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// warnOfRefusal tells the owner, who cannot read the controller's log.
func (c *Controller) warnOfRefusal(object gc.Object, reason string, err error) {
	if refused(err) {
		c.warn(object, reason, err.Error())
	}
}

func (c *Controller) tell(object gc.Object, reason, message string) {
	c.options.Log.Debug(message, "kind", object.Kind, "name", object.String())
	c.options.Deleter.Record(gc.Event{Object: object, Reason: reason, Message: message})
}

func (c *Controller) warn(object gc.Object, reason, message string) {
	c.options.Log.Debug(message, "kind", object.Kind, "name", object.String())
	c.options.Deleter.Record(gc.Event{Object: object, Warning: true, Reason: reason, Message: message})
}
