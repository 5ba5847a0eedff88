// Package writer makes every change to an object with a lease: it writes the marks,
// deletes the object, and sends the Events. Each call names the version that was judged.
package writer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/expiry/internal/lease"
	"github.com/sweepd/sweepd/gc/expiry/internal/store"
)

// Writer is safe for concurrent use.
type Writer struct {
	store   *store.Store
	prefix  lease.Prefix
	deleter *gc.Deleter
	log     *slog.Logger
	metrics *Metrics
}

// New returns a Writer.
func New(objects *store.Store, prefix lease.Prefix, deleter *gc.Deleter, log *slog.Logger, metrics *Metrics) *Writer {
	return &Writer{store: objects, prefix: prefix, deleter: deleter, log: log, metrics: metrics}
}

// Mark writes the marks unless the object has changed, and returns its entry after that.
func (w *Writer) Mark(ctx context.Context, key store.Key, e *store.Entry, marks lease.Marks) (*store.Entry, error) {
	if marks == e.Lease.Marks {
		return e, nil
	}
	if marks.Generation != "" && e.APIVersion == "apps/v1" && e.Kind == "Deployment" {
		// A Deployment alone counts a change of its annotations, as this one, as a new generation.
		marks.Generation = strconv.FormatInt(e.Lease.Generation+1, 10)
	}
	body := apicache.AnnotationPatch(e.ResourceVersion, w.prefix.Patch(marks))
	options := metav1.PatchOptions{FieldManager: lease.FieldManager}
	written, err := w.store.Client(key).Patch(ctx, key.Name, types.MergePatchType, body, options)
	if err != nil {
		err = fmt.Errorf("write the lease: %w", err)
		w.warnIfRefused(e, "LeaseWriteFailed", err)
		return nil, err
	}
	after := *e
	after.ResourceVersion = written.ResourceVersion
	after.Lease.Marks = marks
	after.Lease.Generation = written.Generation
	return &after, nil
}

// WriteLease writes a verdict's marks. Only a write that succeeded gets Events, so each change gets them once.
func (w *Writer) WriteLease(ctx context.Context, key store.Key, e *store.Entry, v lease.Verdict) error {
	if _, err := w.Mark(ctx, key, e, v.Marks); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	object, before, after := e.Object.Object, e.Lease.Marks, v.Marks
	switch {
	case v.Phase == lease.Ended:
		w.Event(object, "LeaseEnded", "The lease was removed, so the object stays")
	case v.Phase == lease.Invalid:
		w.Warn(object, "InvalidTTL", after.Status)
	case v.Phase == lease.Held:
		w.Warn(object, "LeaseHeld", after.Status)
	case after.ExpireAt == "":
	case before.ExpireAt == "" || after.Start != "" && after.Start != before.Start:
		w.metrics.started.WithLabelValues(key.Resource).Inc()
		w.Event(object, "LeaseStarted", "The lease runs until "+after.ExpireAt)
	case after.ExpireAt != before.ExpireAt:
		w.Event(object, "LeaseChanged", "The lease now runs until "+after.ExpireAt)
	}
	if v.Phase == lease.Expiring && after.Status != before.Status {
		advice := "remove the annotation " + w.prefix.Key(lease.KeyStart)
		if e.Lease.Expires != nil {
			advice = "change the annotation " + w.prefix.Key(lease.KeyExpires)
		}
		message := fmt.Sprintf("This %s will be deleted at %s; to renew it, %s", e.Kind, after.ExpireAt, advice)
		if after.Grace != "" {
			message = "The lease was already over when it appeared, so it gets a grace. " + message
		}
		w.Warn(object, "LeaseExpiring", message)
	}
	return nil
}

// ExpiredMessage is the message of the LeaseExpired Event.
func ExpiredMessage(v lease.Verdict) string { return "The lease expired at " + v.Marks.ExpireAt }

// Delete deletes an expired object, unless it has changed.
func (w *Writer) Delete(ctx context.Context, key store.Key, e *store.Entry, v lease.Verdict) error {
	message := ExpiredMessage(v)
	if e.Lease.Cleanup && w.deleter.DryRun() {
		message += "; its cleanup Job would come first"
	}
	outcome, err := w.deleter.Delete(ctx, gc.Deletion{
		Object: e.Object.Object, Reason: "lease_expired", EventReason: "LeaseExpired", Message: message,
		Remove: func(ctx context.Context, options metav1.DeleteOptions) error {
			return w.store.Client(key).Delete(ctx, key.Name, options)
		},
	})
	switch outcome {
	case gc.Changed:
		return gc.ErrChanged
	case gc.Failed:
		w.warnIfRefused(e, "DeleteFailed", err)
	case gc.Deleted:
		w.metrics.expired.WithLabelValues(key.Resource).Inc()
		if !e.Lease.Cleanup {
			w.metrics.lateness.Observe(time.Since(v.ExpireAt).Seconds())
		}
	}
	return err
}

// Refused reports whether the API server said no, so that asking again at once is of no use.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// warnIfRefused is for the object's owner, who cannot read the controller's log.
func (w *Writer) warnIfRefused(e *store.Entry, reason string, err error) {
	if Refused(err) {
		w.Warn(e.Object.Object, reason, err.Error())
	}
}

// Event sends a Normal Event.
func (w *Writer) Event(object gc.Object, reason, message string) {
	w.record(gc.Event{Object: object, Reason: reason, Message: message})
}

// Warn sends a Warning Event.
func (w *Writer) Warn(object gc.Object, reason, message string) {
	w.record(gc.Event{Object: object, Warning: true, Reason: reason, Message: message})
}

func (w *Writer) record(event gc.Event) {
	w.log.Debug(event.Message, "kind", event.Object.Kind, "name", event.Object.String())
	w.deleter.Record(event)
}

// LogRetry logs a failure that a queue will retry. An object that merely changed is a debug line.
func (w *Writer) LogRetry(resource string, key apicache.Key, err error) {
	level := slog.LevelError
	if apierrors.IsConflict(err) || errors.Is(err, gc.ErrChanged) {
		level = slog.LevelDebug
	}
	name := gc.Object{Namespace: key.Namespace, Name: key.Name}.String()
	w.log.Log(context.Background(), level, "a step of an expiry failed; will try again",
		"resource", resource, "name", name, "err", err)
}
