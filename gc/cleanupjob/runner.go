// Package cleanupjob runs one Job for an expired object, once, and says when that object may be deleted.
package cleanupjob

import (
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
	// MayWant reports false only if the object surely has no use for a Job that has yet to start.
	MayWant(key Key, object, job types.UID) bool
	// JobEnded asks for a call of Advance.
	JobEnded(Key)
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
