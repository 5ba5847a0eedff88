package cleanupjob

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc"
)

// StatusKept starts the status of an object that stays since its Job did not succeed.
const StatusKept = "Kept by job-failure-policy: "

// record is the cleanup-job annotation: the object's proof that this expiry has had its Job.
type record struct {
	Job       string    `json:"job"`
	JobUID    types.UID `json:"jobUID,omitempty"`
	ExpiredAt string    `json:"expiredAt"`
	At        time.Time `json:"at"`
	result
}

// readRecord returns nil unless the annotation is about this object and this
// expiry. A lease that was changed but never ran again is the same expiry.
// Whoever can annotate can write a record, so it is never trusted to name a Job.
func readRecord(text string, object gc.Object, expireAt time.Time) *record {
	var r record
	err := json.Unmarshal([]byte(text), &r)
	if err != nil || expireAt.After(r.At) || r.Job != subjectOf("", object, r.ExpiredAt).jobName() {
		return nil
	}
	return &r
}

// holds reports whether the object must stay.
func (r record) holds(o jobOptions) bool {
	if r.Outcome == pending {
		return o.wait
	}
	return r.Outcome != completed && o.keep
}

func (r record) String() string {
	text, _ := json.Marshal(r) // Its time is the present or was read from JSON, so it encodes.
	return string(text)
}

// status is for the annotation lease-status.
func (r record) status(o jobOptions) string {
	if r.Outcome != pending && r.holds(o) {
		return StatusKept + "the " + r.describe(r.Job)
	}
	return "Expired: the " + r.describe(r.Job)
}
