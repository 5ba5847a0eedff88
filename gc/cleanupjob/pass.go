package cleanupjob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
)

const (
	// settleTime is how long a watch, or Kubernetes' Job controller, may lag before a missing update counts.
	settleTime = 10 * time.Second
	// recheckEvery notices what no watch shows: consent given later, or a Job's end while Jobs cannot be watched.
	recheckEvery = 30 * time.Second
)

// pass is a Request during one call of Advance.
type pass struct {
	Request
	subject subject
	// namespace is the Job's.
	namespace  string
	options    jobOptions
	badOptions error
	// omitted names what did not fit in the Job's variables.
	omitted []string
}

func (x *pass) save(state record) error { return x.Save(state.String(), state.status(x.options)) }

// Advance takes the steps that need no waiting. done means that the object may be deleted now.
// Otherwise next is when to call again, or zero if only a change of the object matters.
func (r *Runner) Advance(ctx context.Context, request Request) (done bool, next time.Time, err error) {
	object := gc.ObjectOf(request.Object.APIVersion, request.Object.Kind, request.Object)
	x := &pass{
		Request: request, subject: subjectOf(request.Key.Resource, object, request.ExpiredAt),
		namespace: cmp.Or(object.Namespace, r.Namespace),
	}
	x.options, x.badOptions = readJobOptions(r.prefix, request.Object.Annotations, r.cfg.DefaultImage)

	state := readRecord(request.Record, object, request.End)
	if state == nil || state.Outcome == notStarted {
		if state, err = r.begin(ctx, x, state); err != nil {
			return false, time.Time{}, err
		}
	}
	// The watch reports each Job that it sees start and end, which leaves the rest to this pass.
	next, unreported := time.Now().Add(recheckEvery), false
	if state.Outcome == pending {
		var until time.Time
		state.result, until, err = r.follow(ctx, x, *state)
		switch {
		case r.givesUp(ctx, x, err):
			state.result, unreported = resultOfError(lost, err), true
		case err != nil:
			return false, time.Time{}, err
		case state.Outcome == lost:
			last := r.waiting.lastSeen(x.Key, state.JobUID)
			unreported = last == nil || last.stage == held
		case state.Outcome == pending && !until.IsZero() && until.Before(next):
			next = until
		}
	}
	if err := x.save(*state); err != nil {
		return false, time.Time{}, err
	}
	if unreported {
		r.announce(object, state.Job, state.result)
		r.count(x.Key.Resource, state.Outcome)
	}
	if state.Outcome != pending && state.Outcome != notStarted {
		next = time.Time{}
	}
	return !state.holds(x.options), next, nil
}

// givesUp reports whether the calls about the Job have failed for all of its timeout.
func (r *Runner) givesUp(ctx context.Context, x *pass, err error) bool {
	return r.waiting.noteCall(x.Key, err != nil && ctx.Err() == nil) > x.options.timeout
}

// begin makes the held Job and records it on the object, or records why there is none. last may be nil.
func (r *Runner) begin(ctx context.Context, x *pass, last *record) (*record, error) {
	about := x.subject
	state := &record{Job: about.jobName(), ExpiredAt: about.ExpiredAt, At: time.Now().Truncate(time.Millisecond).UTC()}
	job, err := r.createJob(ctx, x)
	_, final := errors.AsType[refusal](err)
	switch {
	case err == nil:
		state.JobUID = job.job.UID
	case !final && !Refused(err) && !r.givesUp(ctx, x, err):
		return nil, err
	default:
		state.result = resultOfError(notStarted, err)
		// Each write brings another pass, so a server's ever-changing message must not cause one every time.
		if last != nil && (last.result == state.result || !final && time.Since(last.At) < recheckEvery) {
			return last, nil
		}
	}
	if err := x.save(*state); err != nil {
		return nil, err
	}
	if state.Outcome == notStarted {
		r.announce(about.object(), state.Job, state.result)
		if last == nil {
			r.count(about.Resource, notStarted)
		}
	}
	return state, nil
}

// follow lets the recorded Job run if it is still held.
// It returns the result so far, and when time alone changes that.
func (r *Runner) follow(ctx context.Context, x *pass, state record) (result, time.Time, error) {
	live, err := orNil(r.Client.Typed.BatchV1().Jobs(x.namespace).Get(ctx, state.Job, metav1.GetOptions{}))
	if err != nil {
		return result{}, time.Time{}, fmt.Errorf("read the Job: %w", err)
	}
	var job *jobEntry
	if live != nil && live.UID == state.JobUID {
		job = readJob(live, r.Namespace)
	}
	if job != nil && job.subject.Resource != x.Key.Resource {
		job = nil
	}
	if job != nil && job.stage == held {
		deadline := time.Now().Add(x.options.timeout).Add(settleTime)
		return result{}, deadline, r.release(ctx, x, job, deadline)
	}
	if job == nil {
		x.options.wait = x.options.wait || x.options.keep // It may never have started.
		job = r.waiting.lastSeen(x.Key, state.JobUID)
	}
	switch settled := state.At.Add(settleTime); {
	case job != nil:
		return job.resultAt(time.Now()), job.deadline, nil
	case time.Now().Before(settled):
		return result{}, settled, nil
	}
	return result{Outcome: lost}, time.Time{}, nil
}

func (r *Runner) release(ctx context.Context, x *pass, job *jobEntry, deadline time.Time) error {
	setDeadline := set(annotationPath(deadlineKey), deadline.Truncate(time.Millisecond).UTC().Format(time.RFC3339Nano))
	if err := advance(ctx, r.Client.Typed, job, started, setDeadline, set("/spec/suspend", false)); err != nil {
		return fmt.Errorf("start the Job: %w", err)
	}
	r.reportStart(job, x.omitted)
	return nil
}
