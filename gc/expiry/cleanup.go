package expiry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// settleTime is how long a watch, or Kubernetes' Job controller, may lag before its silence means something.
	settleTime = 10 * time.Second
	// recheckEvery notices what no watch shows: consent given later, or a Job's end while Jobs cannot be watched.
	recheckEvery = 30 * time.Second
)

// refusal is a reason not to start a Job that trying again at once would not change.
type refusal struct{ error }

// cleanupMemory is what a restart may safely forget about an expired object.
type cleanupMemory struct {
	// lastJob outlasts a Job whose own TTL removes it the moment it ends.
	lastJob *jobEntry
	// troubleSince is when the calls about the Job began to fail.
	troubleSince time.Time
}

func (c *Controller) withMemory(k key, use func(*cleanupMemory)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tracked[k]; t != nil && t.phase == expired {
		t.cleanup = cmp.Or(t.cleanup, &cleanupMemory{})
		use(t.cleanup)
	}
}

// cleanup is one pass over an expired object that wants a Job. It never waits:
// it takes the steps that it can, and a change or a timer brings the next pass.
type cleanup struct {
	*Controller
	key     key
	live    *metav1.PartialObjectMetadata
	entry   *entry
	verdict verdict
	// namespace is the Job's.
	namespace  string
	wishes     jobOptions
	badOptions error
	// omitted names what did not fit in the Job's variables.
	omitted []string
}

// cleanUp reads the object anew: the cache lacks its options, and might lack the record of its Job.
func (c *Controller) cleanUp(ctx context.Context, k key) error {
	live, err := c.objects(k).Get(ctx, k.name.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the object: %w", err)
	}
	p := cleanup{Controller: c, key: k, live: live, entry: c.trim(k.kind, live), namespace: jobNamespace(live.Namespace, c.options.CleanupJobs.Namespace)}
	if p.entry == nil {
		return nil
	}
	if p.verdict = c.judge(p.entry, time.Now()); p.verdict.phase != expired || !p.entry.lease.cleanup {
		return nil // The change is on its way to the cache.
	}
	live.APIVersion, live.Kind = p.entry.object.APIVersion, p.entry.object.Kind
	p.wishes, p.badOptions = c.prefix.readJobOptions(live.Annotations, c.options.CleanupJobs.DefaultImage)
	return p.run(ctx)
}

func (p *cleanup) run(ctx context.Context) (err error) {
	r := readRecord(p.entry.lease.marks.cleanupJob, p.entry.object, p.verdict.expireAt)
	if r == nil || r.Outcome == notStarted {
		if r, err = p.begin(ctx, r); err != nil {
			return err
		}
	}
	// The watch on Jobs reports all that it sees start and end, which leaves the rest to this pass.
	again, unreported := recheckEvery, false
	if r.Outcome == pending {
		var until time.Time
		r.result, until, err = p.follow(ctx, *r)
		switch {
		case p.givesUp(ctx, err):
			r.result, unreported = because(failed, err), true
		case err != nil:
			return err
		case r.Outcome == lost:
			last := p.lastSeen(*r)
			unreported = last == nil || last.stage == held
		case r.Outcome == pending && !until.IsZero():
			again = min(again, time.Until(until))
		}
	}
	if err := p.save(ctx, *r); err != nil {
		return err
	}
	if unreported {
		p.tellResult(p.entry.object, r.Job, r.result)
		p.options.Metrics.jobsFailed.WithLabelValues(p.key.kind.name, string(r.Outcome)).Inc()
	}
	if !r.holds(p.wishes) {
		return p.delete(ctx, p.key, p.entry, p.verdict)
	}
	if r.Outcome == pending || r.Outcome == notStarted {
		p.lanes[cleanupLane].AddAfter(p.key, again)
	}
	return nil
}

func (p *cleanup) save(ctx context.Context, r record) error {
	after, err := p.mark(ctx, p.key, p.entry, r.marks(p.verdict, p.wishes))
	if err != nil {
		p.warnOfRefusal(p.entry.object, "LeaseWriteFailed", err)
		return err
	}
	p.entry = after
	return nil
}

// givesUp reports whether the calls about the Job have failed for all of its timeout.
func (p *cleanup) givesUp(ctx context.Context, err error) (over bool) {
	p.withMemory(p.key, func(m *cleanupMemory) {
		switch {
		case err == nil || ctx.Err() != nil:
			m.troubleSince = time.Time{}
		case m.troubleSince.IsZero():
			m.troubleSince = time.Now()
		default:
			over = time.Since(m.troubleSince) > p.wishes.timeout
		}
	})
	return over
}

// begin makes the held Job and records it on the object, or records why there is none. last may be nil.
func (p *cleanup) begin(ctx context.Context, last *record) (*record, error) {
	s := subjectOf(p.key.kind.name, p.entry.object, p.verdict.marks.expireAt)
	r := &record{Job: s.jobName(), ExpiredAt: s.ExpiredAt, At: roundUp(time.Now()).UTC()}
	job, err := p.createJob(ctx, s)
	_, final := errors.AsType[refusal](err)
	switch {
	case err == nil:
		r.JobUID = job.job.UID
	case !final && !refused(err) && !p.givesUp(ctx, err):
		return nil, err
	default:
		r.result = because(notStarted, err)
		// Each write brings another pass, so a server's ever-changing message must not cause one every time.
		if last != nil && (last.result == r.result || !final && time.Since(last.At) < recheckEvery) {
			return last, nil
		}
	}
	if err := p.save(ctx, *r); err != nil {
		return nil, err
	}
	if last == nil {
		p.tell(p.entry.object, "LeaseExpired", expiredMessage(p.verdict))
	}
	if r.Outcome == notStarted {
		p.tellResult(p.entry.object, r.Job, r.result)
		if last == nil {
			p.options.Metrics.jobsFailed.WithLabelValues(s.Resource, string(notStarted)).Inc()
		}
	}
	return r, nil
}

func (p *cleanup) createJob(ctx context.Context, s subject) (*jobEntry, error) {
	if !p.options.CleanupJobs.Enabled {
		return nil, refusal{errors.New("cleanupJobs.enabled is false in the controller's settings")}
	}
	if err := cmp.Or(p.badOptions, p.options.CleanupJobs.checkImage(p.wishes.image)); err != nil {
		return nil, refusal{err}
	}
	core := p.client.Typed.CoreV1()
	script, err := orNil(core.ConfigMaps(p.namespace).Get(ctx, p.wishes.configMap, metav1.GetOptions{}))
	if err != nil {
		return nil, fmt.Errorf("read the script: %w", err)
	}
	account, err := orNil(core.ServiceAccounts(p.namespace).Get(ctx, p.wishes.serviceAccount, metav1.GetOptions{}))
	if err != nil {
		return nil, fmt.Errorf("read the service account: %w", err)
	}
	granted, err := checkConsent(p.wishes, p.namespace, script, account)
	if err != nil {
		return nil, refusal{err}
	}

	variables, omitted := environment(p.live, p.verdict)
	p.omitted = omitted
	jobs := p.client.Typed.BatchV1().Jobs(p.namespace)
	job, err := jobs.Create(ctx, newJob(s, p.wishes, granted, variables), metav1.CreateOptions{FieldManager: fieldManager})
	if apierrors.IsAlreadyExists(err) { // Most likely from a pass that did not get to record it.
		job, err = jobs.Get(ctx, s.jobName(), metav1.GetOptions{})
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil, refusal{fmt.Errorf("the namespace %s is being deleted", p.namespace)}
	} else if err != nil {
		return nil, fmt.Errorf("create the Job: %w", err)
	}
	e := p.trimJob(job)
	switch {
	case e == nil:
		return nil, refusal{fmt.Errorf("the name %s/%s is taken by a Job that is not this object's", p.namespace, job.Name)}
	case e.job.Terminating:
		return nil, fmt.Errorf("an earlier Job %s is still being deleted", e.job)
	}
	return e, nil
}

// orNil turns "not found" into nil.
func orNil[T any](object *T, err error) (*T, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// follow lets the recorded Job run if it is still held. It returns the result so far, and when time alone changes that.
func (p *cleanup) follow(ctx context.Context, r record) (result, time.Time, error) {
	live, err := orNil(p.client.Typed.BatchV1().Jobs(p.namespace).Get(ctx, r.Job, metav1.GetOptions{}))
	if err != nil {
		return result{}, time.Time{}, fmt.Errorf("read the Job: %w", err)
	}
	var job *jobEntry
	if live != nil && live.UID == r.JobUID {
		job = p.trimJob(live)
	}
	if job != nil && job.stage == held {
		deadline := time.Now().Add(p.wishes.timeout).Add(settleTime)
		return result{}, deadline, p.release(ctx, job, deadline)
	}
	if !p.wishes.wait {
		return result{}, time.Time{}, nil
	}
	if job == nil {
		job = p.lastSeen(r)
	}
	switch settled := r.At.Add(settleTime); {
	case job != nil:
		return job.resultAt(time.Now()), job.deadline, nil
	case time.Now().Before(settled):
		return result{}, settled, nil
	}
	return result{Outcome: lost}, time.Time{}, nil
}

// lastSeen returns what the watch last showed of a Job that is gone, or nil.
func (p *cleanup) lastSeen(r record) (job *jobEntry) {
	p.withMemory(p.key, func(m *cleanupMemory) {
		if m.lastJob != nil && m.lastJob.job.UID == r.JobUID {
			job = m.lastJob
		}
	})
	return job
}

func (p *cleanup) release(ctx context.Context, job *jobEntry, deadline time.Time) error {
	if err := p.advance(ctx, job, started, set(annotationPath(deadlineKey), formatTime(deadline)), set("/spec/suspend", false)); err != nil {
		return fmt.Errorf("start the Job: %w", err)
	}
	message := "Started the cleanup Job " + job.job.String()
	if len(p.omitted) > 0 {
		message += "; too large for its variables, and left out: " + strings.Join(p.omitted, ", ")
	}
	p.options.Log.Info("started a cleanup Job", "job", job.job.String(), "kind", p.entry.object.Kind, "name", p.entry.object.String())
	p.tell(p.entry.object, "CleanupJobCreated", message)
	p.options.Metrics.jobsCreated.WithLabelValues(job.subject.Resource).Inc()
	return nil
}
