package retry

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedbatchv1 "k8s.io/client-go/kubernetes/typed/batch/v1"
	"k8s.io/utils/ptr"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/jobs/internal/job"
)

// resultEvents report the end of a chain. A message takes the regular run's name.
var resultEvents = map[result]gc.Event{
	recovered:  {Reason: "RetrySucceeded", Message: "A retry of %s succeeded"},
	exhausted:  {Reason: "RetriesExhausted", Message: "Every retry of %s failed", Warning: true},
	superseded: {Reason: "RetrySuperseded", Message: "A new regular run ended the retries of %s"},
	cancelled: {
		Reason:  "RetryCancelled",
		Message: "The retries of %s ended, since the running one was deleted or the CronJob asks for none",
	},
}

// writer carries out a step: it records a chain's state, or starts a Job.
type writer struct {
	client  typedbatchv1.BatchV1Interface
	deleter *gc.Deleter
	log     *slog.Logger
	metrics *Metrics
	// dryRunLogged holds, for each CronJob, the name of the Job that a dry run last logged.
	dryRunLogged sync.Map
}

// record writes the chain's new state, unless the CronJob has changed.
// Only a write that succeeded gets an Event, so there is one for each step.
func (w *writer) record(ctx context.Context, c *cronJob, next step) error {
	state := *next.record
	if next.ifAbsent != "" {
		_, err := w.client.Jobs(c.Namespace).Get(ctx, next.ifAbsent, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			return err // If it exists, the watch is about to bring it.
		}
	}
	if w.deleter.DryRun() {
		if state.open() {
			w.logDryRun(c, state.Attempt+1)
		}
		return nil
	}
	if written, err := w.patch(ctx, c, state); !written {
		return err
	}
	regular := job.Name(c.Name, state.Slot, 0)
	if event, ended := resultEvents[state.Result]; ended {
		event.Message = fmt.Sprintf(event.Message, regular)
		w.event(c, event)
		w.metrics.chains.WithLabelValues(string(state.Result)).Inc()
		return nil
	}
	wantsMore := state.Attempt < c.attempts && (!state.Passed || !c.untilSuccess)
	if state.open() && !state.Ended.IsZero() && wantsMore {
		due := job.FormatTime(state.Ended.Add(c.interval))
		message := fmt.Sprintf("Retry %d of %d for %s is due at %s", state.Attempt+1, c.attempts, regular, due)
		w.event(c, gc.Event{Reason: "RetryScheduled", Message: message})
	}
	return nil
}

// patch reports false, without an error, if the CronJob has changed or gone: the watch brings that.
func (w *writer) patch(ctx context.Context, c *cronJob, state chain) (bool, error) {
	state.Ended = state.Ended.UTC()
	value, err := json.Marshal(state)
	if err != nil {
		return false, err
	}
	patch := apicache.AnnotationPatch(c.ResourceVersion, map[string]*string{stateKey: new(string(value))})
	_, err = w.client.CronJobs(c.Namespace).Patch(ctx, c.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("record the retries of CronJob %s: %w", c.Object, err)
	}
	return err == nil, nil
}

// start creates an attempt's Job. The chain takes note of it when the watch brings it, as it would after a crash.
func (w *writer) start(ctx context.Context, c *cronJob, attempt int) error {
	if w.deleter.DryRun() {
		w.logDryRun(c, attempt)
		return nil
	}
	whole, err := w.client.CronJobs(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && whole.ResourceVersion != c.ResourceVersion {
		return nil // The decision rests on an old state, and the watch brings the new one.
	} else if err != nil {
		return fmt.Errorf("read CronJob %s: %w", c.Object, err)
	}
	retry := retryJob(whole, c.slot, attempt)
	_, err = w.client.Jobs(c.Namespace).Create(ctx, retry, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) && w.alreadyStarted(ctx, retry) {
		return nil
	}
	if err != nil {
		if ctx.Err() == nil {
			message := fmt.Sprintf("Cannot create Job %s: %v", retry.Name, err)
			w.deleter.Record(gc.Event{Object: c.Object.Object, Warning: true, Reason: "RetryNotStarted", Message: message})
		}
		return fmt.Errorf("start a retry of CronJob %s: %w", c.Object, err)
	}
	message := fmt.Sprintf("Started retry %d of %d as Job %s", attempt, c.attempts, retry.Name)
	w.event(c, gc.Event{Reason: "RetryStarted", Message: message})
	w.metrics.retries.Inc()
	return nil
}

// alreadyStarted reports whether the Job that holds the retry's name is that very retry.
func (w *writer) alreadyStarted(ctx context.Context, retry *batchv1.Job) bool {
	other, err := w.client.Jobs(retry.Namespace).Get(ctx, retry.Name, metav1.GetOptions{})
	return err == nil && ptr.Equal(job.RunOf(other), job.RunOf(retry))
}

func (w *writer) logDryRun(c *cronJob, attempt int) {
	name := job.Name(c.Name, c.slot, attempt)
	last, _ := w.dryRunLogged.Swap(apicache.Key{Namespace: c.Namespace, Name: c.Name}, name)
	if last != name && attempt <= c.attempts {
		w.log.Info("dry run: would retry", "cronjob", c.String(), "job", name, "attempt", attempt, "of", c.attempts)
	}
}

// forget is for a CronJob that no longer exists.
func (w *writer) forget(key apicache.Key) { w.dryRunLogged.Delete(key) }

// event logs an Event about the CronJob, and sends it.
func (w *writer) event(c *cronJob, event gc.Event) {
	event.Object = c.Object.Object
	level := slog.LevelInfo
	if event.Warning {
		level = slog.LevelWarn
	}
	w.log.Log(context.Background(), level, "retries", "cronjob", c.String(), "reason", event.Reason, "detail", event.Message)
	w.deleter.Record(event)
}
