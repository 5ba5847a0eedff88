package enforce

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/rules/internal/activity"
	"github.com/sweepd/sweepd/queue"
)

// stampWork is what an object's stamp needs.
type stampWork struct {
	// patch is nil if the stamp is right.
	patch []byte
	// next is when the stamp is to be renewed, or zero.
	next time.Time
}

// stamper keeps the stamps of idle objects current, so that a restart does not start their count again.
type stamper struct{ queue *queue.Queue[apicache.Key] }

func newStamper(options Options, work func(apicache.Key) stampWork, client func(apicache.Key) metadata.ResourceInterface) *stamper {
	s := &stamper{}
	s.queue = queue.New(queue.Options[apicache.Key]{
		Name: "rules_" + options.Resource + "_stamps", Metrics: options.QueueMetrics,
		Handle: func(ctx context.Context, key apicache.Key) error {
			todo := work(key)
			s.queue.AddAt(key, todo.next)
			if todo.patch == nil || options.Deleter.DryRun() {
				return nil
			}
			_, err := client(key).Patch(ctx, key.Name, types.MergePatchType, todo.patch, metav1.PatchOptions{})
			if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
				return nil // The watch brings the change.
			}
			return err
		},
		OnError: func(_ apicache.Key, err error) {
			options.Log.Error("cannot record since when an object is idle; will try again", "resource", options.Resource, "err", err)
		},
	})
	return s
}

func (e *Enforcer) stampFor(key apicache.Key) stampWork {
	f := e.facts(key)
	if f.entry == nil || f.Terminating || !e.synced() {
		return stampWork{}
	}
	r := f.rule()
	switch {
	case r != nil && r.DryRun:
		return stampWork{}
	case (r == nil || !r.TracksUse() || f.use.Now) && f.stamp == nil:
		return stampWork{}
	case r == nil || !r.TracksUse() || f.use.Now:
		return stampWork{patch: activity.Stamp{}.Patch(f.ResourceVersion)}
	}
	now, every := time.Now(), activity.MaxGap(r.TTL.Std())/2
	if f.stamp != nil && f.stamp.Since.Equal(f.since()) && now.Before(f.stamp.Checked.Add(every)) {
		return stampWork{next: f.stamp.Checked.Add(every)}
	}
	return stampWork{patch: activity.Stamp{Since: f.since(), Checked: now}.Patch(f.ResourceVersion)}
}
