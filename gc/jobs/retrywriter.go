package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
)

// resultEvents report the end of a chain. A message takes the regular run's name.
var resultEvents = map[result]gc.Event{
	recovered:  {Reason: "RetrySucceeded", Message: "A retry of %s succeeded"},
	exhausted:  {Reason: "RetriesExhausted", Message: "No retry of %s was seen to succeed, and none is left", Warning: true},
	superseded: {Reason: "RetrySuperseded", Message: "A new regular run ended the retries of %s"},
	cancelled: {
		Reason:  "RetryCancelled",
		Message: "The retries of %s ended, since the running one was deleted or the CronJob asks for none",
	},
}

// record writes the chain's new state, unless the CronJob has changed.
// Only a write that succeeded gets an Event, so there is one for each step.
func (r *retrier) record(ctx context.Context, c *cronJob, next step) error {
	state := *next.record
	if next.ifAbsent != "" {
		_, err := r.Client.Typed.BatchV1().Jobs(c.Namespace).Get(ctx, next.ifAbsent, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			return err // If it exists, the watch is about to bring it.
		}
	}
	if r.Deleter.DryRun() {
		if state.open() {
			r.logDryRun(c, state.Attempt+1)
		}
		return nil
	}
	if written, err := r.patch(ctx, c, state); !written {
		return err
	}
	regular := runName(c.Name, state.Slot, 0)
	if event, ended := resultEvents[state.Result]; ended {
		event.Message = fmt.Sprintf(event.Message, regular)
		r.event(c, event)
		r.metrics.chains.WithLabelValues(string(state.Result)).Inc()
		return nil
	}
	wantsMore := state.Attempt < c.attempts && (!state.Passed || !c.untilSuccess)
	if state.open() && !state.Ended.IsZero() && wantsMore {
		due := formatTime(state.Ended.Add(c.interval))
		message := fmt.Sprintf("Retry %d of %d for %s is due at %s", state.Attempt+1, c.attempts, regular, due)
		r.event(c, gc.Event{Reason: "RetryScheduled", Message: message})
	}
	return nil
}

// patch reports false, without an error, if the CronJob has changed or gone: the watch brings that.
func (r *retrier) patch(ctx context.Context, c *cronJob, state chain) (bool, error) {
	state.Ended = state.Ended.UTC()
	value, err := json.Marshal(state)
	if err != nil {
		return false, err
	}
	patch := apicache.AnnotationPatch(c.ResourceVersion, map[string]*string{stateKey: new(string(value))})
	_, err = r.Client.Typed.BatchV1().CronJobs(c.Namespace).Patch(ctx, c.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("record the retries of CronJob %s: %w", c.Object, err)
	}
	return err == nil, nil
}

// start creates an attempt's Job. The chain takes note of it when the watch brings it, as it would after a crash.
func (r *retrier) start(ctx context.Context, c *cronJob, attempt int) error {
	if r.Deleter.DryRun() {
		r.logDryRun(c, attempt)
		return nil
	}
	whole, err := r.Client.Typed.BatchV1().CronJobs(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && whole.ResourceVersion != c.ResourceVersion {
		return nil // The decision rests on an old state, and the watch brings the new one.
	} else if err != nil {
		return fmt.Errorf("read CronJob %s: %w", c.Object, err)
	}
	retry := retryJob(whole, c.slot, attempt)
	_, err = r.Client.Typed.BatchV1().Jobs(c.Namespace).Create(ctx, retry, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) && r.alreadyStarted(ctx, retry) {
		return nil
	}
	if err != nil {
		if ctx.Err() == nil {
			message := fmt.Sprintf("Cannot create Job %s: %v", retry.Name, err)
			r.Deleter.Record(gc.Event{Object: c.Object.Object, Warning: true, Reason: "RetryNotStarted", Message: message})
		}
		return fmt.Errorf("start a retry of CronJob %s: %w", c.Object, err)
	}
	message := fmt.Sprintf("Started retry %d of %d as Job %s", attempt, c.attempts, retry.Name)
	r.event(c, gc.Event{Reason: "RetryStarted", Message: message})
	r.metrics.retries.Inc()
	return nil
}

// alreadyStarted reports whether the Job that holds the retry's name is that very retry.
func (r *retrier) alreadyStarted(ctx context.Context, retry *batchv1.Job) bool {
	other, err := r.Client.Typed.BatchV1().Jobs(retry.Namespace).Get(ctx, retry.Name, metav1.GetOptions{})
	return err == nil && ptr.Equal(runOf(other), runOf(retry))
}

func (r *retrier) logDryRun(c *cronJob, attempt int) {
	name := runName(c.Name, c.slot, attempt)
	last, _ := r.dryRunLogged.Swap(apicache.Key{Namespace: c.Namespace, Name: c.Name}, name)
	if last != name && attempt <= c.attempts {
		r.Log.Info("dry run: would retry", "cronjob", c.String(), "job", name, "attempt", attempt, "of", c.attempts)
	}
}

// event logs an Event about the CronJob, and sends it.
func (r *retrier) event(c *cronJob, event gc.Event) {
	event.Object = c.Object.Object
	level := slog.LevelInfo
	if event.Warning {
		level = slog.LevelWarn
	}
	r.Log.Log(context.Background(), level, "retries", "cronjob", c.String(), "reason", event.Reason, "detail", event.Message)
	r.Deleter.Record(event)
}
