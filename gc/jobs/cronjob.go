package jobs

import (
	"encoding/json"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/sweepd/sweepd/gc/policy"
)

// cronJob is all that is kept of a CronJob.
type cronJob struct {
	policy.Object
	settings
	chain     chain
	suspended bool
	// exclusive is a concurrencyPolicy of Forbid or Replace.
	exclusive bool

	// slot is the latest regular run; active and passed are what the status says of it.
	slot           Slot
	active, passed bool
	// othersActive is set if the status lists any other Job as running.
	othersActive bool
	// prunesFailures is set if a failed run's Job may be gone before anyone has seen it.
	prunesFailures bool

	history map[policy.Outcome]int
	// ttl is the template's ttlSecondsAfterFinished, or nil.
	ttl *int32
}

func trimCronJob(object policy.Object, whole *batchv1.CronJob, maxAttempts int) *cronJob {
	spec, status := whole.Spec, whole.Status
	c := &cronJob{
		Object:    object,
		settings:  settingsOf(whole.Annotations, maxAttempts),
		suspended: spec.Suspend != nil && *spec.Suspend,
		exclusive: spec.ConcurrencyPolicy == batchv1.ForbidConcurrent || spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent,
		history: map[policy.Outcome]int{
			policy.Succeeded: int(ptr.Deref(spec.SuccessfulJobsHistoryLimit, 3)),
			policy.Failed:    int(ptr.Deref(spec.FailedJobsHistoryLimit, 1)),
		},
		ttl: spec.JobTemplate.Spec.TTLSecondsAfterFinished,
	}
	c.prunesFailures = c.history[policy.Failed] == 0 || c.ttl != nil || policy.OptsIn(&spec.JobTemplate)
	err := json.Unmarshal([]byte(whole.Annotations[stateKey]), &c.chain)
	if err != nil || c.chain.Owner != whole.UID || c.chain.Attempt < 0 {
		c.chain = chain{} // None, damaged, or copied from another CronJob. The Jobs tell where a chain stands.
	}
	if scheduled := status.LastScheduleTime; scheduled != nil {
		c.slot = Slot(scheduled.Unix() / 60)
		c.passed = status.LastSuccessfulTime != nil && !status.LastSuccessfulTime.Before(scheduled)
	}
	for _, active := range status.Active {
		if active.Name == runName(c.Name, c.slot, 0) {
			c.active = true
		} else {
			c.othersActive = true
		}
	}
	return c
}

// retryJob builds one attempt from the CronJob's template.
func retryJob(whole *batchv1.CronJob, s Slot, attempt int) *batchv1.Job {
	template := whole.Spec.JobTemplate.DeepCopy()
	retry := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: whole.Namespace, Name: runName(whole.Name, s, attempt),
			Labels: template.Labels, Annotations: template.Annotations,
			// An owner but no controller: the Job goes with the CronJob, whose controller neither warns of it nor prunes it.
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "batch/v1", Kind: "CronJob", Name: whole.Name, UID: whole.UID},
			},
		},
		Spec: template.Spec,
	}
	metav1.SetMetaDataLabel(&retry.ObjectMeta, policy.RetryAttemptLabel, strconv.Itoa(attempt))
	metav1.SetMetaDataLabel(&retry.ObjectMeta, retryOfLabel, runName(whole.Name, s, 0))
	metav1.SetMetaDataLabel(&retry.Spec.Template.ObjectMeta, policy.RetryAttemptLabel, strconv.Itoa(attempt))
	scheduled := formatTime(whole.Status.LastScheduleTime.Time)
	metav1.SetMetaDataAnnotation(&retry.ObjectMeta, batchv1.CronJobScheduledTimestampAnnotation, scheduled)
	// The Job must stay until its outcome is on record. retryVerdicts applies the TTL after that.
	retry.Spec.TTLSecondsAfterFinished = nil
	return retry
}
