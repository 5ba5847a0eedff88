package rules

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/queue"
)

// stampKey is the annotation that carries a count across restarts.
const stampKey = "sweepd.io/idle"

// stamp says that an object was not used from since to checked. It is zero if there is none.
type stamp struct{ since, checked time.Time }

// parseStamp reads SINCE/CHECKED. What cannot be read is no stamp.
func parseStamp(text string) stamp {
	sinceText, checkedText, found := strings.Cut(text, "/")
	if !found {
		return stamp{}
	}
	since, sinceErr := time.Parse(time.RFC3339, sinceText)
	checked, checkedErr := time.Parse(time.RFC3339, checkedText)
	if sinceErr != nil || checkedErr != nil {
		return stamp{}
	}
	return stamp{since: since, checked: checked}
}

// patch returns the merge patch that writes the stamp, or removes a zero one, on that version of an object.
func (s stamp) patch(resourceVersion string) []byte {
	var text *string
	if !s.since.IsZero() {
		text = new(s.since.UTC().Format(time.RFC3339) + "/" + s.checked.UTC().Format(time.RFC3339))
	}
	return apicache.AnnotationPatch(resourceVersion, map[string]*string{stampKey: text})
}

// maxGap is the longest that nobody may have watched without the count starting again.
func maxGap(ttl time.Duration) time.Duration { return min(max(ttl/10, time.Minute), 24*time.Hour) }

// idleSince returns from when an object that is not in use is known to have been idle, in whole seconds.
func (u use) idleSince(s stamp, created time.Time, ttl time.Duration) time.Time {
	since := u.watchedSince
	switch {
	case !s.checked.Before(u.watchedSince.Add(-maxGap(ttl))):
		since = s.since
	case u.dated:
		since = u.last
	}
	for _, later := range []time.Time{u.last, created} {
		if later.After(since) {
			since = later
		}
	}
	return since.Add(time.Second - 1).Truncate(time.Second)
}

// newStampQueue keeps the stamps of idle objects current, so that a restart does not start their count again.
func (e *enforcer) newStampQueue() *queue.Queue[apicache.Key] {
	return queue.New(queue.Options[apicache.Key]{
		Name: "rules_" + e.resource + "_stamps", Metrics: e.QueueMetrics, Handle: e.writeStamp,
		OnError: func(_ apicache.Key, err error) {
			e.Log.Error("cannot record since when an object is idle; will try again", "resource", e.resource, "err", err)
		},
	})
}

func (e *enforcer) writeStamp(ctx context.Context, key apicache.Key) error {
	patch, renewAt := e.stampPatch(e.facts(key))
	e.stamps.AddAt(key, renewAt)
	if patch == nil || e.Deleter.DryRun() {
		return nil
	}
	_, err := e.client(key).Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // The watch brings the change.
	}
	return err
}

// stampPatch returns no patch if the stamp is right, and then perhaps a time to renew it.
func (e *enforcer) stampPatch(f facts) (patch []byte, renewAt time.Time) {
	r := f.rule()
	idle := r != nil && r.TracksUse() && f.use.by == ""
	switch {
	case f.entry == nil, f.Terminating, !e.synced(), r != nil && r.DryRun, !idle && f.stamp == nil:
		return nil, time.Time{}
	case !idle:
		return stamp{}.patch(f.ResourceVersion), time.Time{}
	}
	now, every := time.Now(), maxGap(r.TTL.Std())/2
	if f.stamp != nil && f.stamp.since.Equal(f.since()) && now.Before(f.stamp.checked.Add(every)) {
		return nil, f.stamp.checked.Add(every)
	}
	return stamp{since: f.since(), checked: now}.patch(f.ResourceVersion), time.Time{}
}
