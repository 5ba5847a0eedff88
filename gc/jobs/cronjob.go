package jobs

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/units"
)

const (
	attemptsKey     = "sweepd.io/retry-attempts"
	intervalKey     = "sweepd.io/retry-interval"
	untilSuccessKey = "sweepd.io/retry-until-success"
	stateKey        = "sweepd.io/retry-state"

	attemptLabel = "sweepd.io/retry-attempt"
	retryOfLabel = "sweepd.io/retry-of"

	// maxName is the longest name that Kubernetes gives a regular run.
	maxName = 61
)

// slot tells the regular runs of a CronJob apart: it is the scheduled time in
// minutes, with which Kubernetes ends the name of the run's Job. Zero is none.
type slot int64

// run is a Job's place among those of a CronJob.
type run struct {
	cronName string
	cronUID  types.UID
	// slot is zero for a Job that was started by hand.
	slot slot
	// attempt is zero for the regular run.
	attempt int
}

func runOf(whole *batchv1.Job) *run {
	for _, owner := range whole.OwnerReferences {
		if owner.Kind != "CronJob" || !strings.HasPrefix(owner.APIVersion, "batch/") {
			continue
		}
		r, regular := &run{cronName: owner.Name, cronUID: owner.UID}, whole.Name
		if attempt, err := strconv.Atoi(whole.Labels[attemptLabel]); err == nil && attempt > 0 {
			r.attempt, regular = attempt, whole.Labels[retryOfLabel]
		}
		minutes, err := strconv.ParseInt(strings.TrimPrefix(regular, owner.Name+"-"), 10, 64)
		if err != nil || whole.Name != jobName(owner.Name, slot(minutes), r.attempt) || whole.Annotations["cronjob.kubernetes.io/instantiate"] == "manual" {
			return &run{cronName: owner.Name, cronUID: owner.UID}
		}
		r.slot = slot(minutes)
		return r
	}
	return nil
}

// jobName is the same for every leader, so the API server refuses a second Job for one attempt.
func jobName(cronName string, s slot, attempt int) string {
	if attempt == 0 {
		return fmt.Sprintf("%s-%d", cronName, s)
	}
	suffix := fmt.Sprintf("-%d-r%d", s, attempt)
	if len(cronName)+len(suffix) > maxName {
		hash := sha256.Sum256([]byte(cronName))
		suffix = fmt.Sprintf("-%x%s", hash[:4], suffix)
		cronName = strings.TrimRight(cronName[:min(len(cronName), maxName-len(suffix))], ".-")
	}
	return cronName + suffix
}

// policy is what a CronJob's annotations ask for.
type policy struct {
	attempts     int
	interval     time.Duration
	untilSuccess bool
	// problem says what is wrong with the annotations, if anything is.
	problem string
}

func policyOf(annotations map[string]string, maxAttempts int) policy {
	p := policy{interval: time.Minute, untilSuccess: true}
	var problems []string
	read := func(key string, parse func(text string) error) {
		if text := strings.TrimSpace(annotations[key]); text != "" {
			if err := parse(text); err != nil {
				problems = append(problems, fmt.Sprintf("%s: %v", key, err))
			}
		}
	}
	read(attemptsKey, func(text string) error {
		attempts, err := strconv.ParseUint(text, 10, 31)
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("%q is not a whole number, 0 or more", text)
		}
		p.attempts = min(int(attempts), maxAttempts)
		return nil
	})
	read(intervalKey, func(text string) error {
		interval, err := units.ParseDuration(text)
		p.interval = interval.Std()
		return err
	})
	read(untilSuccessKey, func(text string) error {
		if p.untilSuccess = strings.EqualFold(text, "true"); !p.untilSuccess && !strings.EqualFold(text, "false") {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		return nil
	})
	if strings.TrimSpace(annotations[attemptsKey]) == "" && annotations[intervalKey]+annotations[untilSuccessKey] != "" {
		problems = append(problems, attemptsKey+" is missing, so the other retry annotations do nothing")
	}
	p.problem = strings.Join(problems, "; ")
	return p
}

// cronJob is all that is kept of a CronJob.
type cronJob struct {
	gc.Object
	policy
	chain     chain
	suspended bool
	// exclusive is a concurrencyPolicy of Forbid or Replace.
	exclusive bool

	// slot is the latest regular run; active and passed are what the status says of it.
	slot           slot
	active, passed bool
	// othersActive is set if the status lists any other Job as running.
	othersActive bool
	// prunesFailures is set if a failed run's Job may be gone before anyone has seen it.
	prunesFailures bool

	history map[outcome]int
	// ttl is the template's ttlSecondsAfterFinished, or nil.
	ttl *int32
}

func trimCronJob(whole *batchv1.CronJob, maxAttempts int) *cronJob {
	spec, status := whole.Spec, whole.Status
	c := &cronJob{
		Object:    gc.ObjectOf("batch/v1", "CronJob", whole),
		policy:    policyOf(whole.Annotations, maxAttempts),
		suspended: spec.Suspend != nil && *spec.Suspend,
		exclusive: spec.ConcurrencyPolicy == batchv1.ForbidConcurrent || spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent,
		history:   map[outcome]int{succeeded: int(ptr.Deref(spec.SuccessfulJobsHistoryLimit, 3)), failed: int(ptr.Deref(spec.FailedJobsHistoryLimit, 1))},
		ttl:       spec.JobTemplate.Spec.TTLSecondsAfterFinished,
	}
	c.prunesFailures = c.history[failed] == 0 || c.ttl != nil || optsIn(&spec.JobTemplate)
	if json.Unmarshal([]byte(whole.Annotations[stateKey]), &c.chain) != nil || c.chain.Owner != whole.UID || c.chain.Attempt < 0 {
		c.chain = chain{} // None, damaged, or copied from another CronJob. The Jobs tell where a chain stands.
	}
	if scheduled := status.LastScheduleTime; scheduled != nil {
		c.slot = slot(scheduled.Unix() / 60)
		c.passed = status.LastSuccessfulTime != nil && !status.LastSuccessfulTime.Before(scheduled)
	}
	for _, active := range status.Active {
		if active.Name == jobName(c.Name, c.slot, 0) {
			c.active = true
		} else {
			c.othersActive = true
		}
	}
	return c
}

// retryJob builds one attempt from the CronJob's template.
func retryJob(whole *batchv1.CronJob, s slot, attempt int) *batchv1.Job {
	template := whole.Spec.JobTemplate.DeepCopy()
	retry := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: whole.Namespace, Name: jobName(whole.Name, s, attempt), Labels: template.Labels, Annotations: template.Annotations,
			// An owner but no controller: the Job goes with the CronJob, whose controller neither warns of it nor prunes it.
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "CronJob", Name: whole.Name, UID: whole.UID}},
		},
		Spec: template.Spec,
	}
	metav1.SetMetaDataLabel(&retry.ObjectMeta, attemptLabel, strconv.Itoa(attempt))
	metav1.SetMetaDataLabel(&retry.ObjectMeta, retryOfLabel, jobName(whole.Name, s, 0))
	metav1.SetMetaDataLabel(&retry.Spec.Template.ObjectMeta, attemptLabel, strconv.Itoa(attempt))
	metav1.SetMetaDataAnnotation(&retry.ObjectMeta, batchv1.CronJobScheduledTimestampAnnotation, stamp(whole.Status.LastScheduleTime.Time))
	// The Job must stay until its outcome is on record. retryVerdicts applies the TTL after that.
	retry.Spec.TTLSecondsAfterFinished = nil
	return retry
}
