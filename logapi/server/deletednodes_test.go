package server

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/test/program"
)

func (a *apiServer) newHistory(nodes ...*metav1.PartialObjectMetadata) *nodeHistory {
	core := a.client.CoreV1()
	history := &nodeHistory{configMaps: core.ConfigMaps("sweepd"), nodes: core.Nodes(), name: "logapi", records: map[types.UID]nodeRecord{}}
	for _, node := range nodes {
		history.OnAdd(node, true)
	}
	return history
}

func nodeNamed(name string, uid types.UID) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uid}}
}

func wantDeleted(t *testing.T, history *nodeHistory, want ...string) {
	t.Helper()
	program.Must(t, history.sync(t.Context()))
	var got []string
	for _, node := range history.deletedSince(time.Time{}) {
		got = append(got, node.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the deleted nodes are %q, want %q", got, want)
	}
}

func TestDeletedNodesAreRememberedAcrossRestarts(t *testing.T) {
	api := newAPIServer(t)
	stays, seen, missed := nodeNamed("stays", "1"), nodeNamed("seen", "2"), nodeNamed("missed", "3")
	first := api.newHistory(stays, seen, missed, nodeNamed("replaced", "4"), nodeNamed("unwatched", "5"))
	wantDeleted(t, first)
	first.OnDelete(seen)
	wantDeleted(t, first, "seen")

	api.set("nodes/replaced", `{"metadata": {"name": "replaced", "uid": "6"}}`)
	api.set("nodes/unwatched", `{"metadata": {"name": "unwatched", "uid": "5"}}`)
	second := api.newHistory(stays, nodeNamed("replaced", "6"))
	wantDeleted(t, second, "missed", "replaced", "seen")
	wantDeleted(t, first, "missed", "replaced", "seen")
	if later := second.deletedSince(time.Now().Add(time.Minute)); len(later) > 0 {
		t.Errorf("a later namespace is told of %v", later)
	}
}

func TestOnlyTheNewestDeletedNodesAreKept(t *testing.T) {
	history, start := newAPIServer(t).newHistory(nodeNamed("stays", "live")), time.Now()
	for i := range 3 * maxDeletedNodes {
		history.add(types.UID(fmt.Sprint(i)), nodeRecord{Name: fmt.Sprint(i), Deleted: start.Add(time.Duration(i) * time.Minute)})
	}
	program.Must(t, history.sync(t.Context()))
	kept, newest := len(history.snapshot()), history.deletedSince(time.Time{})[0]
	if kept != maxDeletedNodes+1 || newest.Name != fmt.Sprint(3*maxDeletedNodes-1) {
		t.Errorf("%d records are kept, and the newest is %v", kept, newest)
	}
}

func TestStoredNodesOpen(t *testing.T) {
	api := newAPIServer(t)
	api.set("configmaps/logapi", `{"metadata": {"name": "logapi"},
		"data": {"nodes.json": "{\"1\":{\"name\":\"a\"},\"2\":{\"name\":\"b\",\"deleted\":\"2026-01-02T03:04:05Z\"}}"}}`)
	wantDeleted(t, api.newHistory(nodeNamed("a", "1")), "b")
}
