package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

const (
	// aheadBytes is what all reads together fetch before its turn, and allMembers how many members they list.
	aheadBytes = 24 << 20
	allMembers = 160_000
	// maxMembers is the share of one read of a tail. A container that writes in every 30 s has as many in 41 days.
	maxMembers = allMembers * 3 / 4
	// maxHeld is how much of a long line a read holds, as on a node.
	maxHeld = 256 << 10
	// fresh is how long a listing of the newest packs serves the reads of a query.
	fresh = 2 * time.Second
)

// storage is the bucket, and the limits on reading it.
type storage struct {
	*bucket.Store
	settings config.Bucket
	// reads take about 1 MiB each, which is more than passing on a node's lines does.
	reads          *logapi.Quota
	ahead, members *semaphore.Weighted
	limits         history.Limits
	pageSize       int
	// packWait is how long after one pack a node's next is sure to have come, if all is well.
	packWait time.Duration
}

func newStorage(store *bucket.Store, settings config.Bucket, maxStreams int) *storage {
	return &storage{
		Store: store, settings: settings, reads: logapi.NewQuota(max(maxStreams/3, 1)), pageSize: pageMembers,
		ahead: semaphore.NewWeighted(aheadBytes), members: semaphore.NewWeighted(allMembers), limits: history.NewLimits(maxHeld),
		packWait: min(settings.FlushInterval.Std()+usualUpload, maxPackWait),
	}
}

// startStorage returns nil if there is no bucket. It does not wait for the bucket, which may be down.
func startStorage(ctx context.Context, options Options, namespaces corev1client.NamespaceInterface) (*storage, error) {
	if !options.Bucket.IsOn() {
		return nil, nil
	}
	cluster := options.Bucket.Cluster
	if cluster == "" {
		namespace, err := namespaces.Get(ctx, bucket.IdentityNamespace, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("the cluster's identity in the bucket: %w", err)
		}
		cluster = string(namespace.UID)
	}
	client, err := bucket.New(options.Bucket, cluster)
	if err != nil {
		return nil, err
	}
	store := bucket.NewStore(client, options.Bucket.TTL.Std(), options.Log)
	go store.Run(ctx)
	options.Log.Info("reading the bucket", "url", client.URL(""))
	return newStorage(store, options.Bucket, options.MaxStreams), nil
}

// query runs a query once the packs that had arrived by that time are known. If they cannot be, the query
// still gets what the catalogs have, but only as long as a silent node would.
func (s *storage) query(ctx context.Context, c call, since time.Time, query func(context.Context) error) error {
	limited := func() (context.Context, context.CancelFunc) {
		return context.WithTimeoutCause(ctx, c.nodeTimeout, fmt.Errorf("its newest packs could not be read within %s", c.nodeTimeout))
	}
	refreshing, cancel := limited()
	defer cancel()
	failure := s.Refresh(refreshing, since)
	if failure != nil {
		ctx, cancel = limited()
		defer cancel()
	}
	if err := cmp.Or(failure, query(ctx)); err != nil {
		return fmt.Errorf("the bucket: %w", err)
	}
	return nil
}

// findStored sends the bucket's pods. It notes in deleted when those nodes sent their last packs.
func (s *storage) findStored(
	ctx context.Context, c call, selection logapi.Selection, notBefore time.Time, deleted []logapi.DeletedNode, answer *logapi.Answer,
) (logapi.Summary, error) {
	gone := map[string]time.Time{}
	for _, node := range slices.Backward(deleted) {
		gone[node.Name] = node.Deleted
	}
	matches := selection.RecordMatcher()
	var frames []byte
	flush := func() {
		_, _ = answer.Write(frames) // The context ends if the caller has gone.
		frames = frames[:0]
	}
	send := func(entry *bucket.PodEntry) {
		record := entry.Record()
		pod := storedPod(entry, record)
		if !matches(record) || pod.Created.Before(notBefore) || !hasNews(pod) {
			return
		}
		if at := gone[pod.Node]; pod.Deleted.IsZero() && entry.LastSent.Before(at.Add(time.Second)) {
			pod.Deleted = at
		}
		if frames = logapi.AppendJSON(frames, logapi.KindStoredPod, pod); len(frames) > 32<<10 {
			flush()
		}
	}
	q := bucket.PodQuery{
		PodID: bucket.PodID{Namespace: selection.Namespace, Name: selection.Pod, Node: selection.Node},
		Owner: selection.Owner.Name, Since: selection.Since,
	}
	var findings bucket.Findings
	// An earlier listing could lack a pod's only pack, or date the end of a dead node's lines too early.
	err := s.query(ctx, c, time.Now(), func(ctx context.Context) (err error) {
		findings, err = s.Pods(ctx, q, gone, send)
		return err
	})
	flush()

	summary := logapi.Summary{Bucket: !s.settings.Excludes(selection.Namespace) || selection.Namespace == "", BucketTTL: s.settings.TTL.Std()}
	for _, message := range findings.Skipped {
		summary.Notes = append(summary.Notes, clip.Message(message))
	}
	for i, node := range deleted {
		if sent := findings.LastSent[node.Name]; summary.Bucket && gone[node.Name].Equal(node.Deleted) {
			deleted[i].LastSent = sent
		}
	}
	return summary, err
}

func hasNews(pod logapi.Pod) bool {
	return pod.Cause != "" || slices.ContainsFunc(pod.Containers, func(c logapi.Container) bool { return len(c.Runs) > 0 || c.Cause != "" })
}

// storedPod dates a pod without a record by its oldest line, as a node does.
func storedPod(entry *bucket.PodEntry, record podinfo.Pod) logapi.Pod {
	pod := logapi.Pod{
		Namespace: entry.Namespace, Name: entry.Name, UID: entry.UID, Node: entry.Node, Created: record.Created, Deleted: record.Deleted,
		Labels: record.Labels, Owners: record.Owners, DefaultContainer: record.DefaultContainer, Cause: record.Cause,
	}
	for _, recorded := range record.Containers {
		container := logapi.Container{Name: recorded.Name, Waiting: recorded.Waiting, Cause: recorded.Cause, Runs: []logapi.Run{}}
		for _, run := range recorded.Runs {
			container.Runs = append(container.Runs, logapi.Run{Run: run})
		}
		pod.Containers = append(pod.Containers, container)
	}
	for _, stored := range entry.Runs {
		at := slices.IndexFunc(pod.Containers, func(c logapi.Container) bool { return c.Name == stored.Container })
		if at < 0 {
			at, pod.Containers = len(pod.Containers), append(pod.Containers, logapi.Container{Name: stored.Container})
		}
		run := logapi.Run{Run: record.Container(stored.Container).Run(stored.Attempt)}
		if stored.Members > 0 || !stored.Expired {
			run.Files, run.BucketBytes, run.Oldest, run.Newest, run.Unsent = max(stored.Members, 1), stored.Bytes, stored.First, stored.Last, !stored.Ended
		}
		runs := slices.DeleteFunc(pod.Containers[at].Runs, func(r logapi.Run) bool { return r.Attempt == run.Attempt })
		index, _ := slices.BinarySearchFunc(runs, run.Attempt, func(r logapi.Run, attempt int) int { return cmp.Compare(r.Attempt, attempt) })
		pod.Containers[at].Runs = slices.Insert(runs, index, run)
		if isOldest := pod.Created.IsZero() || stored.First.Before(pod.Created); record.Created.IsZero() && !stored.First.IsZero() && isOldest {
			pod.Created = stored.First
		}
	}
	return pod
}
