package jobs

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc/policy"
)

// retryOfLabel is on a retry's Job, and names the regular run.
const retryOfLabel = "sweepd.io/retry-of"

// maxName is the longest name that Kubernetes gives a regular run.
const maxName = 61

// Slot tells the regular runs of a CronJob apart: it is the scheduled time in
// minutes, with which Kubernetes ends the name of the run's Job. Zero is none.
type Slot int64

// Run is a Job's place among those of a CronJob.
type Run struct {
	CronName string
	CronUID  types.UID
	// Slot is zero for a Job that was started by hand.
	Slot Slot
	// Attempt is zero for the regular run.
	Attempt int
}

// runOf returns nil for a Job that belongs to no CronJob.
func runOf(whole *batchv1.Job) *Run {
	for _, owner := range whole.OwnerReferences {
		if owner.Kind != "CronJob" || !strings.HasPrefix(owner.APIVersion, "batch/") {
			continue
		}
		regular, attempt := whole.Name, 0
		if number, err := strconv.Atoi(whole.Labels[policy.RetryAttemptLabel]); err == nil && number > 0 {
			regular, attempt = whole.Labels[retryOfLabel], number
		}
		minutes, err := strconv.ParseInt(strings.TrimPrefix(regular, owner.Name+"-"), 10, 64)
		byHand := whole.Annotations["cronjob.kubernetes.io/instantiate"] == "manual"
		if err != nil || byHand || whole.Name != runName(owner.Name, Slot(minutes), attempt) {
			return &Run{CronName: owner.Name, CronUID: owner.UID}
		}
		return &Run{CronName: owner.Name, CronUID: owner.UID, Slot: Slot(minutes), Attempt: attempt}
	}
	return nil
}

// runName is the same for every leader, so the API server refuses a second Job for one attempt.
func runName(cronName string, slot Slot, attempt int) string {
	if attempt == 0 {
		return fmt.Sprintf("%s-%d", cronName, slot)
	}
	suffix := fmt.Sprintf("-%d-r%d", slot, attempt)
	if len(cronName)+len(suffix) > maxName {
		hash := sha256.Sum256([]byte(cronName))
		suffix = fmt.Sprintf("-%x%s", hash[:4], suffix)
		cronName = strings.TrimRight(cronName[:min(len(cronName), maxName-len(suffix))], ".-")
	}
	return cronName + suffix
}
