package pods

import (
	"errors"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// maxWithoutLogs bounds the records that are kept only to say that a limit has dropped a pod's logs.
const maxWithoutLogs = 1000

// prune forgets the deleted pods that the kubelet has removed, and removes the records that have outlived their logs.
func (r *Recorder) prune(now time.Time) {
	onNode, err := keysIn(r.options.Logs)
	if err == nil {
		r.forget(onNode)
		err = r.removeRecords(onNode, now)
	}
	if err != nil {
		r.options.Log.Warn("could not remove the records of pods whose logs are gone", "err", err)
	}
}

func keysIn(root logdir.Root) (map[podinfo.Key]bool, error) {
	pods, err := root.Pods()
	keys := make(map[podinfo.Key]bool, len(pods))
	for _, pod := range pods {
		keys[podinfo.Key(pod)] = true
	}
	return keys, err
}

func (r *Recorder) forget(onNode map[podinfo.Key]bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, pod := range r.pods {
		mayWait := r.unsaved[key] && len(r.unsaved) <= maxWithoutLogs
		if !pod.Deleted.IsZero() && !onNode[key] && !mayWait {
			delete(r.pods, key)
		}
	}
}

func (r *Recorder) removeRecords(onNode map[podinfo.Key]bool, now time.Time) error {
	if r.options.TTL == 0 {
		return nil
	}
	archived, archiveErr := keysIn(r.options.Archive)
	keys, storeErr := r.options.Store.Keys()
	if err := errors.Join(archiveErr, storeErr); err != nil {
		return err
	}
	r.mu.Lock()
	keys = slices.DeleteFunc(keys, func(key podinfo.Key) bool {
		_, exists := r.pods[key]
		return exists || onNode[key] || archived[key]
	})
	r.mu.Unlock()

	saved := map[podinfo.Key]time.Time{}
	for _, key := range keys {
		saved[key], _ = r.options.Store.Saved(key) // One that is gone counts as old.
	}
	slices.SortFunc(keys, func(a, b podinfo.Key) int { return saved[b].Compare(saved[a]) })
	var failures error
	for i, key := range keys {
		if i >= maxWithoutLogs || now.Sub(saved[key]) > r.options.TTL {
			failures = errors.Join(failures, logdir.IgnoreGone(r.options.Store.Remove(key)))
		}
	}
	return failures
}
