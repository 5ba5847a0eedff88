package server

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/sweepd/sweepd/logapi"
)

const (
	// maxDeletedNodes is how many are remembered. The newest are enough to tell that some were deleted since any time.
	maxDeletedNodes = 200
	nodesKey        = "nodes.json"
)

// nodeRecord is stored, so its keys must stay.
type nodeRecord struct {
	Name string `json:"name"`
	// Deleted is zero while the Node exists.
	Deleted time.Time `json:"deleted,omitzero"`
}

// nodeHistory remembers the Nodes that were deleted, since the logs that they had not sent to a bucket went with them. It keeps them in a ConfigMap, beside
// those that exist, so that it also notices a Node that went while no replica ran. A Node that is made again has a new UID.
type nodeHistory struct {
	configMaps corev1client.ConfigMapInterface
	nodes      corev1client.NodeInterface
	name       string
	log        *slog.Logger

	mu      sync.Mutex
	records map[types.UID]nodeRecord
}

// OnAdd implements cache.ResourceEventHandler.
func (h *nodeHistory) OnAdd(object any, _ bool) { h.observe(object, time.Time{}) }

// OnUpdate implements cache.ResourceEventHandler. After a broken watch, a replaced Node shows as an update.
func (h *nodeHistory) OnUpdate(before, after any) {
	if before.(*metav1.PartialObjectMetadata).UID != after.(*metav1.PartialObjectMetadata).UID {
		h.OnDelete(before)
	}
	h.OnAdd(after, false)
}

// OnDelete implements cache.ResourceEventHandler.
func (h *nodeHistory) OnDelete(object any) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	h.observe(object, time.Now())
}

func (h *nodeHistory) observe(object any, deleted time.Time) {
	if node, ok := object.(*metav1.PartialObjectMetadata); ok && runsLinux(node) {
		h.add(node.UID, nodeRecord{Name: node.Name, Deleted: deleted})
	}
}

// add keeps the earliest time of a deletion, so that the replicas agree.
func (h *nodeHistory) add(uid types.UID, record nodeRecord) {
	record.Deleted = record.Deleted.UTC().Truncate(time.Second)
	h.mu.Lock()
	defer h.mu.Unlock()
	known := h.records[uid].Deleted
	if known.IsZero() || !record.Deleted.IsZero() && record.Deleted.Before(known) {
		h.records[uid] = record
	}
}

func (h *nodeHistory) snapshot() map[types.UID]nodeRecord {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.records)
}

// deletedSince returns the nodes that were deleted at that time or later, newest first.
func (h *nodeHistory) deletedSince(since time.Time) (nodes []logapi.DeletedNode) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, record := range h.records {
		if !record.Deleted.IsZero() && !record.Deleted.Before(since) {
			nodes = append(nodes, logapi.DeletedNode{Name: record.Name, Deleted: record.Deleted})
		}
	}
	slices.SortFunc(nodes, func(a, b logapi.DeletedNode) int { return b.Deleted.Compare(a.Deleted) })
	return nodes[:min(len(nodes), maxDeletedNodes)]
}

// forgetOldest bounds the records.
func (h *nodeHistory) forgetOldest() {
	kept := h.deletedSince(time.Time{})
	if len(kept) < maxDeletedNodes {
		return
	}
	oldest := kept[len(kept)-1].Deleted
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.records, func(_ types.UID, r nodeRecord) bool { return !r.Deleted.IsZero() && r.Deleted.Before(oldest) })
}

func (h *nodeHistory) syncAndLog(ctx context.Context) {
	// A conflict means that another replica has just written, and the next sync merges that.
	if err := h.sync(ctx); err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
		h.log.Warn("could not load or store the list of deleted nodes", "configMap", h.name, "err", err)
	}
}

// sync merges the stored records with this replica's, and stores the result if it differs.
func (h *nodeHistory) sync(ctx context.Context) error {
	configMap, err := h.configMaps.Get(ctx, h.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var stored map[types.UID]nodeRecord
	if text := configMap.Data[nodesKey]; text != "" {
		if err := json.Unmarshal([]byte(text), &stored); err != nil {
			return fmt.Errorf("%s is damaged; remove that key: %w", nodesKey, err)
		}
	}
	known := h.snapshot()
	for uid, record := range stored {
		if _, isKnown := known[uid]; !isKnown && record.Deleted.IsZero() {
			if record.Deleted, err = h.deletionTime(ctx, uid, record.Name); err != nil {
				return err
			}
		}
		h.add(uid, record)
	}
	h.forgetOldest()

	text, err := json.Marshal(h.snapshot())
	if err != nil || string(text) == configMap.Data[nodesKey] {
		return err
	}
	configMap.Data = map[string]string{nodesKey: string(text)}
	_, err = h.configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	return err
}

// deletionTime is now if the Node is gone, and zero if it is only too new for this replica's watch.
func (h *nodeHistory) deletionTime(ctx context.Context, uid types.UID, name string) (time.Time, error) {
	node, err := h.nodes.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && node.UID != uid {
		return time.Now(), nil
	}
	return time.Time{}, err
}
