package jobs

import (
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

var testTTL = config.Finished{TTLAfterSucceeded: units.Duration(time.Hour), TTLAfterFailed: units.Duration(2 * time.Hour)}

// testPolicy has no rules that could be refused.
var testPolicy, _ = policy.New(config.DefaultController(), nil, gc.NewDeleter(gc.Options{}), slog.New(slog.DiscardHandler))

func readJob(whole *batchv1.Job) *Job {
	return trimJob(testPolicy.Read(apicache.Resource{}, whole), whole)
}

func jobWith(object gc.Object, outcome policy.Outcome) *Job {
	return &Job{Object: policy.Object{Object: object}, Finish: policy.Finish{Outcome: outcome}}
}

func finish(whole *batchv1.Job, kind batchv1.JobConditionType, at time.Time) *batchv1.Job {
	whole.Status.Conditions = []batchv1.JobCondition{{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(at)}}
	return whole
}

func ownedBy(apiVersion, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "owner", UID: "u1", Controller: new(true)}}
}

func TestJobVerdict(t *testing.T) {
	now, optIn := noon.Add(time.Hour), map[string]string{"sweepd.io/collect": "true"}
	due := gc.Verdict{Delete: true, Reason: "succeeded", Due: now}
	for name, test := range map[string]struct {
		change func(*batchv1.Job)
		want   gc.Verdict
	}{
		"due":                {func(*batchv1.Job) {}, due},
		"a moment early":     {func(j *batchv1.Job) { finish(j, batchv1.JobComplete, noon.Add(1)) }, gc.Verdict{Reason: "succeeded", Due: now.Add(1)}},
		"failed":             {func(j *batchv1.Job) { finish(j, batchv1.JobFailed, noon) }, gc.Verdict{Reason: "failed", Due: now.Add(time.Hour)}},
		"about to fail":      {func(j *batchv1.Job) { finish(j, batchv1.JobFailureTarget, noon).Status.Failed = 1 }, gc.Keep("unfinished")},
		"about to succeed":   {func(j *batchv1.Job) { finish(j, batchv1.JobSuccessCriteriaMet, noon).Status.Succeeded = 1 }, gc.Keep("unfinished")},
		"a false condition":  {func(j *batchv1.Job) { j.Status.Conditions[0].Status = corev1.ConditionFalse }, gc.Keep("unfinished")},
		"no time":            {func(j *batchv1.Job) { finish(j, batchv1.JobFailed, time.Time{}) }, gc.Keep("no_finish_time")},
		"own TTL, opted in":  {func(j *batchv1.Job) { j.Spec.TTLSecondsAfterFinished, j.Annotations = new(int32(0)), optIn }, gc.Keep("own_ttl")},
		"a CronJob's":        {func(j *batchv1.Job) { j.OwnerReferences = ownedBy("batch/v1", "CronJob") }, gc.Keep("owned")},
		"an owner, opted in": {func(j *batchv1.Job) { j.OwnerReferences, j.Annotations = ownedBy("batch/v1", "CronJob"), optIn }, due},
		"Argo CD's":          {func(j *batchv1.Job) { j.Annotations = map[string]string{"argocd.argoproj.io/hook": "PreSync"} }, gc.Keep("managed")},
		"Flux's":             {func(j *batchv1.Job) { j.Labels = map[string]string{"kustomize.toolkit.fluxcd.io/name": "apps"} }, gc.Keep("managed")},
	} {
		whole := finish(&batchv1.Job{}, batchv1.JobComplete, noon)
		test.change(whole)
		if got := jobVerdict(readJob(whole), testTTL, now); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
	if got := ttlVerdict(config.Finished{TTLAfterFailed: units.Duration(1)}, policy.Finish{Outcome: policy.Succeeded, At: noon}, now); got != gc.Keep("no_ttl") {
		t.Errorf("with a TTL of zero: got %+v", got)
	}
}

func TestKeepOnThePodTemplateKeepsTheJob(t *testing.T) {
	var whole batchv1.Job
	whole.Spec.Template.Annotations = map[string]string{"sweepd.io/keep": "true"}
	if !readJob(&whole).Keep {
		t.Error("the Job is not kept")
	}
}

func TestPodVerdict(t *testing.T) {
	now := noon.Add(2 * time.Hour)
	due, ofJob := gc.Verdict{Delete: true, Reason: "failed", Due: now}, metav1.ObjectMeta{OwnerReferences: ownedBy("batch/v1", "Job")}
	helm := map[string]string{"app.kubernetes.io/managed-by": "Helm"}
	for name, test := range map[string]struct {
		meta  metav1.ObjectMeta
		owner *Job
		want  gc.Verdict
	}{
		"bare":                  {want: due},
		"a Deployment's":        {meta: metav1.ObjectMeta{OwnerReferences: ownedBy("apps/v1", "ReplicaSet"), Labels: helm}, want: due},
		"Helm's own":            {meta: metav1.ObjectMeta{Labels: helm}, want: gc.Keep("managed")},
		"an operator's":         {meta: metav1.ObjectMeta{OwnerReferences: ownedBy("argoproj.io/v1alpha1", "Workflow")}, want: gc.Keep("owned")},
		"static":                {meta: metav1.ObjectMeta{Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "x"}}, want: gc.Keep("static")},
		"not yet counted":       {meta: metav1.ObjectMeta{Finalizers: []string{batchv1.JobTrackingFinalizer}}, want: gc.Keep("job_needs_it")},
		"of a running Job":      {ofJob, jobWith(gc.Object{UID: "u1"}, policy.Unfinished), gc.Keep("job_needs_it")},
		"of a finished Job":     {ofJob, jobWith(gc.Object{UID: "u1"}, policy.Failed), due},
		"of a kept Job":         {ofJob, jobWith(gc.Object{UID: "u1", Keep: true}, policy.Failed), gc.Keep("keep")},
		"of an unknown Job":     {ofJob, nil, gc.Keep("job_unknown")},
		"of its Job's namesake": {ofJob, jobWith(gc.Object{UID: "u2"}, policy.Failed), gc.Keep("job_unknown")},
	} {
		evicted := corev1.PodStatus{
			Phase: corev1.PodFailed, StartTime: new(metav1.NewTime(noon.Add(-24 * time.Hour))),
			Conditions: []corev1.PodCondition{{Type: corev1.DisruptionTarget, LastTransitionTime: metav1.NewTime(noon)}},
		}
		whole := &corev1.Pod{ObjectMeta: test.meta, Status: evicted}
		var onOwner policy.Decision
		if test.owner != nil {
			onOwner = testPolicy.Decide(test.owner.Object)
		}
		if got := podVerdict(trimPod(policy.Object{}, whole), test.owner, onOwner, testTTL, now); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestEachJobIsCountedOnce(t *testing.T) {
	metrics, running := NewMetrics(nil), jobWith(gc.Object{UID: "u1"}, policy.Unfinished)
	done := jobWith(running.Object.Object, policy.Failed)
	metrics.countFinished(nil, running)
	metrics.countFinished(running, done)
	metrics.countFinished(done, done)
	metrics.countFinished(nil, done) // The next controller lists it.
	metrics.countFinished(done, nil)
	if got := testutil.ToFloat64(metrics.finished.WithLabelValues("failed")); got != 1 || len(metrics.counted) != 0 {
		t.Errorf("counted %g times, and %d Jobs are remembered", got, len(metrics.counted))
	}
}
