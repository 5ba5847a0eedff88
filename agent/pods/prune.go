package pods

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// maxUnsaved bounds the records of deleted pods that wait in memory to be saved.
const maxUnsaved = 1000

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
		mayWait := r.unsaved[key] && len(r.unsaved) <= maxUnsaved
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
	keys, storeErr := r.index.List()
	if err := errors.Join(archiveErr, storeErr); err != nil {
		return err
	}
	r.mu.Lock()
	keys = slices.DeleteFunc(keys, func(key podinfo.Key) bool {
		_, exists := r.pods[key]
		return exists || onNode[key] || archived[key]
	})
	r.mu.Unlock()

	type record struct {
		fs.FileInfo
		key podinfo.Key
	}
	var records []record
	for _, key := range keys {
		if info, err := r.options.Store.Stat(key); err == nil {
			records = append(records, record{info, key})
		}
	}
	slices.SortFunc(records, func(a, b record) int { return b.ModTime().Compare(a.ModTime()) })
	room := podinfo.SetAside(r.options.ArchiveMaxSize)
	var failures error
	for _, record := range records {
		if room -= logdir.InBlocks(record.Size()); room < 0 || now.Sub(record.ModTime()) > r.options.TTL {
			failures = errors.Join(failures, logdir.IgnoreGone(r.index.Remove(record.key)))
		}
	}
	return failures
}
