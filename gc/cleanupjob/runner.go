// Package cleanupjob runs one Job for an expired object, once, and says when that object may be deleted.
package cleanupjob

import (
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/queue"
)

// Key names an object of any resource.
type Key struct {
	Resource string
	apicache.Key
}

// Objects knows the objects that Jobs run for. Its methods must not block.
type Objects interface {
	// Lookup returns what is known of the object with that UID.
	Lookup(Key, types.UID) ObjectState
	// JobEnded asks for a call of Advance.
	JobEnded(Key)
}

// ObjectState is what an object means for its Job. It is zero for an object that is gone, or wants no Job.
type ObjectState struct {
	// Unknown is set while the object's resource cannot be watched.
	Unknown bool
	Expired bool
	// Record is what Request.Save last wrote.
	Record string
}

// recordOf returns the object's record of a Job, or nil if it has none of that Job.
func (s ObjectState) recordOf(job *jobEntry) *record {
	var r record
	if json.Unmarshal([]byte(s.Record), &r) != nil || r.JobUID != job.job.UID {
		return nil
	}
	return &r
}

// Request is an expired object that wants a Job.
type Request struct {
	Key    Key
	Object *metav1.PartialObjectMetadata
	// End is when the lease ended. StartedAt and ExpiredAt are its times as the object's annotations spell them.
	End                  time.Time
	StartedAt, ExpiredAt string
	// Record is what Save last wrote. Save writes it and a status on the object, unless that has changed.
	Record string
	Save   func(record, status string) error
}

// Runner starts cleanup Jobs, and follows each to its end, whether or not its object waits or is even there.
type Runner struct {
	policy.Parts
	policy.Shared
	cfg     config.CleanupJobs
	prefix  string
	objects Objects
	metrics *Metrics
	waiting waiting
	// jobs and queue are nil if no Job can run.
	jobs  *apicache.Cache[jobEntry]
	queue *queue.Queue[apicache.Key]
}

// New returns a Runner, whose Parts the caller must run.
func New(cfg config.Controller, shared policy.Shared, objects Objects, metrics *Metrics) *Runner {
	r := &Runner{
		Shared: shared, cfg: cfg.CleanupJobs, prefix: cfg.Expiry.AnnotationPrefix, objects: objects, metrics: metrics,
		waiting: waiting{objects: map[Key]*waitState{}},
	}
	if cfg.CleanupJobs.Enabled && !shared.Deleter.DryRun() {
		r.watchJobs(cfg.Expiry.Resources)
	}
	return r
}

// Refused reports whether the API server said no, so that asking again at once is of no use.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsRequestEntityTooLargeError(err)
}
